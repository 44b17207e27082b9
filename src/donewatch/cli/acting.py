"""The commands that act. Each exits 0 if it took effect, and 1 if it was refused or is moot."""

import sys
from collections.abc import Coroutine, Sequence
from typing import Any

import click

from donewatch.cli.options import access_options, duration_option, given
from donewatch.cli.output import complain, say
from donewatch.errors import Refused, Undetermined
from donewatch.settings import session_id_in
from donewatch.text import count, dollars, one_line
from donewatch.verdict import worst_of
lazy from donewatch import acting
lazy from donewatch.cli.signals import run_until_signal
lazy from donewatch.tasks import for_each

_EXIT_CODES = "Exits 0 if it took effect, 1 if it was refused or is moot, 8 if we could not find out."
_STOPS_AT_ONCE = 100
_yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


async def _outcome(action: Coroutine[Any, Any, str | None], done: str = "") -> int:
    try:
        say(one_line(await action or done, 2000))
    except Refused as refusal:
        complain(refusal)
        return 1
    return 0


def _is_agreed(question: str, yes: bool) -> bool:
    if yes or not sys.stdin.isatty() or click.confirm(question, err=True):
        return True
    complain("not confirmed; nothing was sent")
    return False


@click.command("allow", epilog=_EXIT_CODES)
@click.argument("session")
@click.argument("call_id")
@access_options
def allow_command(session: str, call_id: str, **access: Any) -> int:
    """Allow a call that waits for approval. `status` gives its id."""
    return run_until_signal(
        _outcome(acting.allow_async(session, call_id, **given(access)), f"allowed {call_id}")
    )


@click.command("deny", epilog=_EXIT_CODES)
@click.argument("session")
@click.argument("call_id")
@click.option("--message", "-m", metavar="TEXT", help="Tell the agent why.")
@access_options
def deny_command(session: str, call_id: str, message: str | None, **access: Any) -> int:
    """Deny a call that waits for approval."""
    action = acting.deny_async(session, call_id, message, **given(access))
    return run_until_signal(_outcome(action, f"denied {call_id}"))


@click.command("send", epilog=_EXIT_CODES)
@click.argument("session")
@click.argument("text")
@access_options
def send_command(session: str, text: str, **access: Any) -> int:
    """Send a message, once, and print its id for `wait --after`. A TEXT of `-` is read from stdin."""
    message = sys.stdin.read() if text == "-" else text
    return run_until_signal(_outcome(acting.send_async(session, message, **given(access))))


@click.command("interrupt", epilog=_EXIT_CODES)
@click.argument("session")
@click.option("--thread", metavar="THREAD_ID", help="Interrupt only this subagent.")
@access_options
def interrupt_command(session: str, thread: str | None, **access: Any) -> int:
    """Interrupt the agent's turn. It ends no run; `stop` does."""
    return run_until_signal(_outcome(acting.interrupt_async(session, thread, **given(access))))


@click.command("budget", epilog=_EXIT_CODES)
@click.argument("session")
@click.argument("usd", metavar="USD|none")
@_yes
@access_options
def budget_command(session: str, usd: str, yes: bool, **access: Any) -> int:
    """Change the budget, in dollars, or with `none` remove it for good."""
    session_id, cents = session_id_in(session), acting.budget_in_cents(usd)
    question = f"Remove the budget of {session_id}? It can never be set again."
    if not _is_agreed(f"Set the budget of {session_id} to ${dollars(cents)}?" if cents else question, yes):
        return 1
    return run_until_signal(_outcome(acting.budget_async(session_id, usd, **given(access))))


@click.command("stop", epilog=f"{_EXIT_CODES} Exits 7 if --timeout ran out.")
@click.argument("sessions", metavar="SESSION...", nargs=-1, required=True)
@click.option("--archive", is_flag=True, help="Then archive it, which cannot be undone.")
@duration_option("--timeout", "How long the agent is given to stop its runs and go idle. [default: 5m]")
@_yes
@access_options
def stop_command(sessions: Sequence[str], archive: bool, yes: bool, **options: Any) -> int:
    """Have the agent stop its runs, then interrupt what is left. A finished session is sent nothing."""
    session_ids = list(dict.fromkeys(map(session_id_in, sessions)))
    which = session_ids[0] if len(session_ids) == 1 else count(len(session_ids), "session")
    if not _is_agreed(f"Stop {'and archive ' if archive else ''}{which}?", yes):
        return 1
    codes = []

    async def stop(session_id: str) -> None:
        try:
            result = await acting.stop_async(session_id, archive=archive, **given(options))
        except Undetermined as error:
            complain(f"{session_id}: not stopped: {error}")
            codes.append(1 if isinstance(error, Refused) else 8)
        else:
            say(one_line(f"{session_id}: {result.message}", 2000))
            codes.append(result.exit_code)

    async def stop_all() -> int:
        await for_each(session_ids, stop, _STOPS_AT_ONCE)
        return worst_of(codes)

    return run_until_signal(stop_all())
