"""Sends one event, once. Sends have no idempotency key, so after a lost reply we look before we repeat."""

from collections.abc import Callable, Container

from donewatch.api.client import Client
from donewatch.api.faults import BadRequest, Transient
from donewatch.api.paging import events_path, everything
from donewatch.errors import ContactError, Refused, UsageError
from donewatch.events.wire import Json, dig, text_blocks, text_of
from donewatch.monitor.monitor import Monitor
from donewatch.verdict import State

_TRIES = 3
# The list can lag, and a message sent twice is work done twice.
_LOOKS = (0.2, 0.8, 2.0, 2.0)


async def send_once(
    client: Client,
    session_id: str,
    event: Json,
    is_ours: Callable[[Json], bool],
    thread_id: str | None = None,
) -> Json:
    """Returns the event as the service accepted it. `is_ours` finds it in the history."""
    trouble: Transient | None = None
    for _ in range(_TRIES):
        try:
            reply = await client.post(events_path(session_id), {"events": [event]}, is_repeatable=False)
        except Transient as fault:
            trouble = fault
            if found := await _find(client, session_id, event["type"], is_ours, thread_id):
                return found
        else:
            accepted = reply.get("data")
            if isinstance(accepted, list) and accepted and dig(accepted[0], "id"):
                return dict(accepted[0])
            if event["type"] != "user.message":
                return event
            if found := await _find(client, session_id, event["type"], is_ours, thread_id):
                return found
            raise ContactError("the service took the message, but neither its reply nor the history shows it")
    raise ContactError(f"could not send the {event['type']}: {trouble}")


async def _find(
    client: Client, session_id: str, kind: str, is_ours: Callable[[Json], bool], thread_id: str | None
) -> Json | None:
    for delay in _LOOKS:
        await client.clock.sleep(delay)
        events = await everything(client, events_path(session_id), hints={"types[]": [kind]})
        if thread_id:
            events += await everything(client, events_path(session_id, thread_id))
        if found := next((e for e in reversed(events) if e.get("type") == kind and is_ours(e)), None):
            return found
    return None


def checked_message(text: str) -> str:
    if not text.strip():
        raise UsageError("the message is empty")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UsageError("the message is not UTF-8 text") from None
    return text


async def send_message(
    client: Client, session_id: str, text: str, earlier: Container[str] | None = None
) -> Json:
    """`earlier` holds the ids already in the history, where the same words may well have been sent before."""
    if earlier is None:
        await client.session(session_id)
        history = await everything(client, events_path(session_id), hints={"types[]": ["user.message"]})
        earlier = {str(event.get("id")) for event in history}
    before = earlier

    def is_ours(event: Json) -> bool:
        return str(event.get("id")) not in before and text_of(event.get("content")).strip() == text.strip()

    try:
        return await send_once(
            client, session_id, {"type": "user.message", "content": text_blocks(text)}, is_ours
        )
    except BadRequest as refusal:
        raise BadRequest(f"the message was not sent: {refusal}") from None


async def send_message_to(monitor: Monitor, text: str) -> Json:
    earlier = set(monitor.state.history.positions)
    return await send_message(monitor.client, monitor.session_id, text, earlier)


async def send_interrupt(monitor: Monitor, thread_id: str | None = None) -> None:
    """At the budget an interrupt is never recorded, so a lost reply repeats it there. That is harmless."""
    event = {"type": "user.interrupt"} | ({"session_thread_id": thread_id} if thread_id else {})
    earlier = set(monitor.state.history.positions)
    await send_once(
        monitor.client,
        monitor.session_id,
        event,
        lambda sent: bool(sent.get("id")) and sent["id"] not in earlier,
    )


async def interrupt(monitor: Monitor, thread_id: str | None = None) -> str:
    """Interrupt unless that is moot, and say what it does and does not do."""
    decision, ledger = monitor.decision(), monitor.state.ledger
    is_still = decision.state.is_final or decision.state is State.NOT_STARTED
    if monitor.state.ending or (
        is_still and decision.state is not State.UNDETERMINED and not ledger.open_runs
    ):
        raise Refused(f"there is nothing to interrupt: the session is {decision.state}")
    thread = ledger.threads.by_id.get(thread_id or "")
    if thread and thread.run:
        raise Refused(f"an interrupt does not stop a run's thread; use `donewatch stop {monitor.session_id}`")
    if thread and thread.is_child and not (thread.works or thread.idles_on("requires_action")):
        raise Refused(f"there is nothing to interrupt: {thread.label} is not working")
    await send_interrupt(monitor, thread_id)
    still_open = ", ".join(run.label for run in ledger.open_runs.values())
    advice = f" Still open: {still_open}. To end runs, use `donewatch stop {monitor.session_id}`."
    return "Interrupt sent. An interrupt ends no run." + (advice if still_open else "")
