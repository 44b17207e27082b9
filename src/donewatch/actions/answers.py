"""Answers to waiting calls: confirmations, and the results of custom tools."""

import json

from donewatch.actions.send import send_once
from donewatch.api.budget import Priority
from donewatch.api.paging import events_path
from donewatch.errors import Refused
from donewatch.events.wire import Json, dig, text_blocks
from donewatch.monitor.children import read_child
from donewatch.monitor.monitor import Monitor
from donewatch.state.calls import Call
from donewatch.state.position import NEVER

_BLOCK_FIELDS = {
    "text": {"text"},
    "image": {"source"},
    "document": {"source"},
    "search_result": {"source", "title", "content"},
}


def still_waits(monitor: Monitor, call_id: str, kind: str) -> bool:
    return any(wait.call.id == call_id and wait.kind == kind for wait in monitor.state.waits())


def child_of(monitor: Monitor, call: Call) -> str | None:
    return None if monitor.state.ledger.threads.is_primary(call.thread_id) else call.thread_id


async def send_confirmation(monitor: Monitor, call: Call, result: str, message: str | None = None) -> None:
    event = {"type": "user.tool_confirmation", "tool_use_id": call.id, "result": result}
    if message and result == "deny":
        event["deny_message"] = message
    child = child_of(monitor, call)
    sent = await send_once(
        monitor.client, monitor.session_id, event, lambda sent: sent.get("tool_use_id") == call.id, child
    )
    # The first confirmation counts and may not be ours, so a custom tool waits for the echo if one is due.
    if child or not call.is_custom:
        monitor.journal.note("answer", call_id=call.id, result=sent.get("result", result))


async def send_result(monitor: Monitor, call: Call, value: object, *, is_error: bool = False) -> None:
    event: Json = {
        "type": "user.custom_tool_result",
        "custom_tool_use_id": call.id,
        "content": _content(value),
    }
    body = {"events": [event | {"is_error": True} if is_error else event]}
    await monitor.client.post(events_path(monitor.session_id), body, is_repeatable=True)
    monitor.journal.note("answer", call_id=call.id)


def _is_block(item: object) -> bool:
    """A tool's own data can have a `type` of "document" too."""
    fields = _BLOCK_FIELDS.get(str(dig(item, "type")))
    return isinstance(item, dict) and fields is not None and fields <= item.keys()


def _content(value: object) -> list[Json]:
    """The service refuses an empty text block, and a search result that is silent on citations."""
    if isinstance(value, list) and value and all(map(_is_block, value)):
        blocks = [
            {"citations": {"enabled": False}} | block if block["type"] == "search_result" else block
            for block in value
            if block["type"] != "text" or str(block["text"] or "").strip()
        ]
        return blocks or _content(None)
    text = value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
    return text_blocks(text if value is not None and text.strip() else "(no output)")


async def decide_call(monitor: Monitor, call_id: str, result: str, message: str | None = None) -> Call:
    """Allow or deny one call. A confirmation that is too late gets 200 too, so we check twice."""
    await _refresh(monitor, call_id)
    if not still_waits(monitor, call_id, "confirmation"):
        raise Refused(f"{call_id} {_why_not_waiting(monitor, call_id)}; nothing was sent")
    call = monitor.state.history.calls.by_id[call_id]
    await send_confirmation(monitor, call, result, message)
    await _refresh(monitor, call_id)
    if call.decision not in (None, result):
        raise Refused(f"{call_id} had just been answered with {call.decision} by someone else")
    ledger = monitor.state.ledger
    thread = ledger.threads.by_id.get(child_of(monitor, call) or "")
    ends = (thread.ended_at if thread else NEVER, ledger.calls_interrupted_at(call.thread_id))
    closed_at = min((at for at in (*ends, ledger.terminated_at) if at > call.since), default=NEVER)
    was_in_time = (
        NEVER < call.decided_at < closed_at if closed_at else call.decided_at or not monitor.state.ending
    )
    if not was_in_time:
        raise Refused(f"the confirmation came too late: {call_id} had been closed, and nothing ran")
    return call


async def _refresh(monitor: Monitor, call_id: str) -> None:
    await monitor.feed.get_session(Priority.CONFIRM)
    await monitor.feed.list_tail(Priority.CONFIRM)
    if (call := monitor.state.history.calls.by_id.get(call_id)) and (child := child_of(monitor, call)):
        await read_child(monitor, child)


def _why_not_waiting(monitor: Monitor, call_id: str) -> str:
    call = monitor.state.history.calls.by_id.get(call_id)
    if call is None and call_id not in monitor.state.history.positions:
        return f"is not among the events of {monitor.session_id}"
    if ending := monitor.state.ending:
        return f"no longer waits: the session was {ending.how}"
    if call is None or not call.asks:
        return "does not ask for a confirmation"
    if call.decision:
        return f"was already answered with {call.decision}"
    return "no longer waits: it was closed by a result, an interrupt or the end of its thread"
