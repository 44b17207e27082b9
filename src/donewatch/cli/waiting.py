"""`wait`, `status` and `record`: one job, in three modes."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from donewatch.cli.options import (
    access_options,
    all_of,
    duration_option,
    given,
    json_option,
    pace_options,
    success_options,
)
from donewatch.cli.output import exit_codes_help, remark, show_failure, show_verdict
from donewatch.errors import Undetermined, UsageError
from donewatch.settings import session_id_in
from donewatch.verdict import State, Verdict, worst_exit_code
lazy from donewatch.cli.progress import Progress
lazy from donewatch.cli.signals import run_until_signal
lazy from donewatch.job import Job, Mode
lazy from donewatch.monitor.journal import Announcer
lazy from donewatch.plan import Options
lazy from donewatch.watcher import Watcher

_sessions = click.argument("sessions", metavar="SESSION...", nargs=-1, required=True)
_after = click.option(
    "--after", metavar="EVENT_ID", help="Count no verdict until this input has been picked up."
)
_limits = all_of(
    duration_option("--timeout", "Give up after this long. [default: never]"),
    duration_option(
        "--blocked-timeout", "Give up once a call has waited this long on a person or a custom tool."
    ),
    duration_option("--worker-timeout", "The same for a self-hosted worker. [default: 1h]"),
    pace_options,
)
_recording = all_of(
    click.option("--threads", is_flag=True, help="Also record each child thread's own events, for `report`."),
    click.option("--redact", is_flag=True, help="Record no text, tool input or output, title or metadata."),
    click.option("--overwrite", "--force", is_flag=True, help="Replace the recording if it exists."),
)

_WAIT_EXAMPLES = """\b
Examples:
  donewatch wait sesn_123 --timeout 2h && ./deploy.sh
  donewatch wait sesn_123 --send "Review the contracts" --strict
  donewatch wait sesn_123 --expect 'contract-*.json=300' --outputs out
  donewatch wait sesn_123 --policy policy.toml --stop-on timeout,signal

A TIME is 90, 0.5, 90s, 15m or 2h.
"""


@click.command("wait", epilog=f"{_WAIT_EXAMPLES}\n{exit_codes_help()}")
@_sessions
@_limits
@_after
@click.option("--send", metavar="TEXT", help="Send this message, then wait for the work that it starts.")
@success_options
@click.option(
    "--expect", multiple=True, metavar="GLOB=N", help="Fail with fewer distinct output files than this."
)
@click.option("--outputs", metavar="DIR", help="Download the output files.")
@click.option("--verify", metavar="COMMAND", help="Run this afterwards; its failure fails the verdict.")
@click.option("--policy", metavar="FILE", help="Answer confirmations by these rules.")
@click.option(
    "--stop-on", multiple=True, metavar="timeout,signal", help="Stop the session when giving up on it."
)
@duration_option("--stop-timeout", "How long such a stop may take. [default: 5m]")
@click.option("--max-cost", metavar="USD", help="Stop the session once it has cost this much.")
@click.option(
    "--on-change", metavar="COMMAND", help="Run this on each change, with the verdict as JSON on stdin."
)
@click.option("--record", metavar="FILE", help="Keep a recording.")
@_recording
@json_option
@access_options
def wait_command(sessions: Sequence[str], as_json: bool, **options: Any) -> int:
    """Wait until the work is over, and give the verdict."""
    if options["record"] is None and (options["threads"] or options["redact"]):
        raise UsageError("--threads and --redact need --record")
    return run_until_signal(judge(sessions, given(options), "wait", as_json))


@click.command("status", epilog=exit_codes_help())
@_sessions
@_after
@json_option
@access_options
def status_command(sessions: Sequence[str], as_json: bool, **options: Any) -> int:
    """The verdict now, and what would clear each blocker."""
    return run_until_signal(judge(sessions, given(options), "status", as_json))


@click.command("record", epilog=exit_codes_help())
@click.argument("session")
@click.argument("file", default="-")
@click.option("--follow", is_flag=True, help="Go on past the verdict, until the session ends or Ctrl-C.")
@_recording
@_limits
@_after
@success_options
@json_option
@access_options
def record_command(session: str, file: str, follow: bool, as_json: bool, **options: Any) -> int:
    """Save the history and what follows, to FILE or stdout, until `wait` would return."""
    return run_until_signal(
        judge([session], given(options | {"record": file}), "follow" if follow else "wait", as_json)
    )


async def judge(sessions: Sequence[str], options: Options, mode: Mode, as_json: bool) -> int:
    session_ids = list(dict.fromkeys(map(session_id_in, sessions)))
    is_many, records_to_stdout = len(session_ids) > 1, options.get("record") == "-"
    if is_many and (alone := options.keys() & {"after", "record"}):
        raise UsageError(f"--{min(alone)} takes one session")
    if records_to_stdout and as_json:
        raise UsageError("--json needs stdout, so the recording must go to a file")
    jobs: dict[str | None, Job] = {}

    def announce(verdict: Verdict) -> None:
        show_verdict(verdict, as_json, sys.stderr if records_to_stdout else None)
        if mode != "status" and _is_left_running(jobs[verdict.session_id], verdict):
            remark(
                f"{verdict.session_id} was not stopped; to stop it, run `donewatch stop {verdict.session_id}`"
            )

    progress = Progress(mode != "status", is_plain=records_to_stdout and sys.stdout.isatty())
    try:
        async with Watcher(**options) as watcher:
            with progress.showing():
                for session_id in session_ids:
                    outputs = options.get("outputs") if is_many else None
                    own: Options = {"outputs": Path(outputs, session_id)} if outputs else {}
                    shown = progress.observer(session_id)
                    jobs[session_id] = shown.job = watcher.start(
                        session_id, own, mode, [shown, Announcer(announce)]
                    )
                return worst_exit_code([verdict async for verdict in watcher.as_completed()])
    except Undetermined as error:
        return max(show_failure(session_id, error, as_json) for session_id in session_ids)


def _is_left_running(job: Job, verdict: Verdict) -> bool:
    state = verdict.last_known_state or verdict.state
    is_active = state in (State.WORKING, State.BLOCKED, State.NOT_STARTED) and verdict.reason != "checking"
    return is_active and not job.will_stop
