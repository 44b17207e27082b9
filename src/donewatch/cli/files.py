"""`replay`."""

from typing import Any

import click

from donewatch.cli.options import json_option, speed_option, success_options
from donewatch.cli.output import exit_codes_help, remark, say, say_json, show_failure, show_verdict
from donewatch.errors import Undetermined, UsageError
from donewatch.events.wire import format_stamp
from donewatch.text import one_line
lazy from donewatch.cli.dashboard import watch_replay
lazy from donewatch.recording.reader import read_records
lazy from donewatch.recording.replay import Timeline
lazy from donewatch.replaying import replay, with_success_criteria

_EXAMPLES = """\b
Examples:
  donewatch replay recordings/contract-review.jsonl --timeline
  donewatch replay export.json --at 2027-01-04T09:30:00Z
  donewatch record sesn_123 | donewatch replay -
"""


@click.command("replay", epilog=f"{_EXAMPLES}\n{exit_codes_help()}")
@click.argument("file")
@click.option("--timeline", is_flag=True, help="Also show each change of verdict.")
@click.option("--at", metavar="TIME", help="The verdict at a time, or at a duration from the first event.")
@click.option("--watch", is_flag=True, help="Play it in the dashboard.")
@speed_option("With --watch: this many times as fast.")
@success_options
@json_option
def replay_command(
    file: str, timeline: bool, at: str | None, watch: bool, speed: float, as_json: bool, **success: Any
) -> int:
    """The verdict of a recording, a Console export, saved pages or a captured stream. `-` is stdin."""
    if timeline + watch + (at is not None) > 1:
        raise UsageError("choose one of --timeline, --at and --watch")
    try:
        if timeline or watch:
            if watch:
                remark("reading the recording")
            played = Timeline(read_records(file))
            with_success_criteria(played.end, **success)
            if watch:
                return watch_replay(played, speed, as_json)
            return _show_timeline(played, as_json)
        verdict = replay(file, at=at, **success)
    except Undetermined as error:
        return show_failure(None, error, as_json)
    show_verdict(verdict, as_json)
    return verdict.exit_code


def _show_timeline(timeline: Timeline, as_json: bool) -> int:
    verdict = timeline.end.verdict()
    changes = [
        {"at": format_stamp(change.time), "events": change.events, **change.decision._asdict()}
        for change in timeline.changes()
    ]
    if as_json:
        say_json(verdict.to_dict() | {"timeline": changes})
    else:
        row = "{at:.19}Z  {events:>6}  {state:<14}  {summary}"
        say(
            "".join(
                row.format(**change | {"summary": one_line(change["summary"])}) + "\n" for change in changes
            )
        )
        show_verdict(verdict, as_json)
    return verdict.exit_code
