"""The library's twins of the commands that act. Each raises `Refused` if it is refused or moot."""

from typing import Unpack

from donewatch.actions.answers import decide_call
from donewatch.actions.budget import change_budget
from donewatch.actions.send import checked_message, send_message
from donewatch.actions.send import interrupt as interrupt_session
from donewatch.actions.stop import Stopper, StopResult
from donewatch.api.client import Client
from donewatch.api.service import Access, Service
from donewatch.errors import UsageError
from donewatch.monitor.monitor import Monitor
from donewatch.plan import STOP_TIMEOUT
from donewatch.settings import Duration, seconds_in, session_id_in
from donewatch.tasks import blocking
from donewatch.text import parse_dollars


def _monitor(session: str, access: Access, streams: bool = False) -> Monitor:
    session_id = session_id_in(session)
    return Monitor(Service(**access), session_id, streams=streams)


async def _decide(session: str, call_id: str, result: str, message: str | None, access: Access) -> None:
    async with _monitor(session, access) as monitor:
        await monitor.attach()
        await decide_call(monitor, call_id, result, message)


async def allow_async(session: str, call_id: str, **access: Unpack[Access]) -> None:
    """Allow a call that waits for a confirmation."""
    await _decide(session, call_id, "allow", None, access)


async def deny_async(
    session: str, call_id: str, message: str | None = None, **access: Unpack[Access]
) -> None:
    """Deny a call that waits for a confirmation. `message` tells the agent why."""
    await _decide(session, call_id, "deny", message, access)


async def send_async(session: str, text: str, **access: Unpack[Access]) -> str:
    """Send a message, once. Returns its id, for `wait(after=...)`."""
    session_id, text = session_id_in(session), checked_message(text)
    async with Client(Service(**access)) as client:
        return str((await send_message(client, session_id, text))["id"])


async def interrupt_async(session: str, thread_id: str | None = None, **access: Unpack[Access]) -> str:
    """Interrupt the session, or one subagent. It ends no run. Returns a sentence on what is still open."""
    if thread_id is not None and not thread_id.strip():
        raise UsageError("the thread's id is empty; leave it out to interrupt the whole session")
    async with _monitor(session, access) as monitor:
        await monitor.look()
        return await interrupt_session(monitor, thread_id)


def budget_in_cents(usd: object) -> int | None:
    return None if str(usd).strip().lower() == "none" else parse_dollars(usd)


async def budget_async(session: str, usd: object, **access: Unpack[Access]) -> str:
    """Set the budget to an amount of dollars, or with None remove it for good."""
    session_id, cents = session_id_in(session), budget_in_cents(usd)
    async with Client(Service(**access)) as client:
        return await change_budget(client, session_id, cents)


async def stop_async(
    session: str, *, archive: bool = False, timeout: Duration = STOP_TIMEOUT, **access: Unpack[Access]
) -> StopResult:
    """Stop the session's runs and its turn. The result's `outcome` says whether that was seen to work."""
    limit = seconds_in(timeout, "timeout")
    async with _monitor(session, access, streams=True) as monitor:
        return await Stopper(monitor, limit).stop(archive)


allow = blocking(allow_async)
deny = blocking(deny_async)
send = blocking(send_async)
interrupt = blocking(interrupt_async)
budget = blocking(budget_async)
stop = blocking(stop_async)
