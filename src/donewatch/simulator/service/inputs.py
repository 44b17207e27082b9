"""Which events the service accepts from a client, and which it refuses."""

from donewatch.simulator.ledger import CALL_ID_KEYS, CONFIRMATION, CUSTOM_RESULT, WORKER_RESULT, Ledger
from donewatch.simulator.service.refusal import Refusal
from donewatch.simulator.wire import Json

ANSWERS = (CONFIRMATION, CUSTOM_RESULT, WORKER_RESULT)
# For each type, its required fields and then its optional ones.
FIELDS: dict[str, tuple[dict[str, type], dict[str, type]]] = {
    "user.message": ({"content": list}, {}),
    "system.message": ({"content": list}, {}),
    "user.define_outcome": ({"description": str, "rubric": dict}, {"max_iterations": int}),
    "user.interrupt": ({}, {"session_thread_id": str}),
    CONFIRMATION: ({"tool_use_id": str, "result": str}, {"deny_message": str}),
    CUSTOM_RESULT: ({"custom_tool_use_id": str}, {"content": list, "is_error": bool}),
    WORKER_RESULT: ({"tool_use_id": str}, {"content": list, "is_error": bool}),
}
BLOCK_FIELDS: dict[str, dict[str, type]] = {
    "text": {"text": str},
    "image": {"source": dict},
    "document": {"source": dict},
    "search_result": {"source": str, "title": str, "content": list, "citations": dict},
}
BLOCKS_IN = {"system.message": ("text",), "user.message": ("text", "image", "document")}
TAKE_A_SYSTEM_MESSAGE = ("user.message", CUSTOM_RESULT, WORKER_RESULT)
MOST_ITERATIONS = 20
LONGEST_RUBRIC = 262_144


def check_send(body: object, ledger: Ledger, *, async_tools: bool, from_worker: bool) -> list[Json]:
    """A send is all or nothing, so every event is checked before any is applied."""
    if not isinstance(body, dict) or not isinstance(body.get("events"), list) or not body["events"]:
        raise Refusal("events: at least one event is required")
    events = [_check_shape(each) for each in body["events"]]
    check_not_ended(ledger)
    # Each event meets the state that those before it leave.
    ledger = ledger.fork() if len(events) > 1 else ledger
    for index, event in enumerate(events):
        kind = event["type"]
        if kind == WORKER_RESULT and not from_worker:
            raise Refusal("user.tool_result needs the environment's credentials", 403)
        if kind == "system.message" and not (
            0 < index == len(events) - 1 and events[index - 1]["type"] in TAKE_A_SYSTEM_MESSAGE
        ):
            raise Refusal("a system.message must come last, behind a message or a tool result")
        if kind in ANSWERS:
            _check_answer(event, ledger)
        elif kind == "user.interrupt":
            _check_target(event.get("session_thread_id"), ledger)
        elif kind != "system.message" or ledger.is_paused_at_budget:
            _check_input(kind, ledger, async_tools)
        if len(events) > 1:
            _anticipate(event, ledger)
    return events


def _anticipate(event: Json, ledger: Ledger) -> None:
    if event["type"] == "user.interrupt":
        target = event.get("session_thread_id")
        for call_id, call in list(ledger.calls.items()):
            if target in (None, call.child or ledger.primary):
                del ledger.calls[call_id]
    else:
        ledger.apply({"outcome_id": ""} | event, 0)


def check_not_ended(ledger: Ledger) -> None:
    if ledger.archived is not None or ledger.status == "terminated":
        raise Refusal(f"the session is {'terminated' if ledger.archived is None else 'archived'}")


def _check_shape(sent: object) -> Json:
    if not isinstance(sent, dict) or str(sent.get("type")) not in FIELDS:
        raise Refusal(f"events: the type must be one of {', '.join(FIELDS)}")
    event = {key: value for key, value in sent.items() if value is not None}
    kind = event["type"]
    required, optional = FIELDS[kind]
    allowed = {"type": str} | required | optional
    for key in sorted(required.keys() | event.keys()):
        if key not in allowed:
            raise Refusal(f"{kind}.{key}: extra inputs are not permitted")
        if not isinstance(event.get(key), allowed[key]):
            raise Refusal(f"{kind}.{key}: missing, or of the wrong type")
    if "content" in required and not event["content"]:
        raise Refusal(f"{kind}.content: at least one block is required")
    for block in event.get("content", ()):
        _check_block(block, kind)
    if kind == "user.define_outcome":
        _check_outcome(event)
    return event


def _check_block(block: object, kind: str) -> None:
    allowed = BLOCKS_IN.get(kind, tuple(BLOCK_FIELDS))
    if not isinstance(block, dict) or block.get("type") not in allowed:
        raise Refusal(f"{kind}.content: a block's type must be one of {', '.join(allowed)}")
    for key, expected in BLOCK_FIELDS[block["type"]].items():
        if not isinstance(block.get(key), expected):
            raise Refusal(f"{kind}.content.{block['type']}.{key}: missing, or of the wrong type")
    if block.get("text") == "":
        raise Refusal(f"{kind}.content: a text block must not be empty")


def _check_outcome(event: Json) -> None:
    if not 1 <= event.get("max_iterations", 1) <= MOST_ITERATIONS:
        raise Refusal(f"max_iterations: must be between 1 and {MOST_ITERATIONS}")
    match event["rubric"]:
        case {"type": "text", "content": str(text)} if len(text) <= LONGEST_RUBRIC:
            pass
        case {"type": "file", "file_id": str()}:
            pass
        case _:
            raise Refusal(f"rubric: must name a file, or be text of at most {LONGEST_RUBRIC} characters")


def _check_answer(event: Json, ledger: Ledger) -> None:
    kind = event["type"]
    call_id = event[CALL_ID_KEYS[kind]]
    if kind == CONFIRMATION:
        if event["result"] not in ("allow", "deny") or (
            event["result"] == "allow" and "deny_message" in event
        ):
            raise Refusal("result must be allow or deny, and only a deny takes a deny_message")
        if call_id not in ledger.asked:
            raise Refusal(f"{call_id} is not a call that asked for confirmation")
    elif call_id not in ledger.answered:
        if (call := ledger.calls.get(call_id)) is None:
            raise Refusal(f"{call_id} is not a call that waits for a result")
        if call.awaits[0] != kind:
            raise Refusal(f"{call_id} waits for a {call.awaits[0]}")


def _check_target(thread_id: str | None, ledger: Ledger) -> None:
    if thread_id is None:
        return
    if not thread_id.startswith("sthr_"):
        raise Refusal("session_thread_id: not a thread id")
    if thread_id not in ledger.threads:
        raise Refusal(f"thread {thread_id} was not found", 404)
    if ledger.threads[thread_id].status == "terminated":
        raise Refusal(f"thread {thread_id} is terminated")


def _check_input(kind: str, ledger: Ledger, async_tools: bool) -> None:
    if ledger.is_paused_at_budget:
        raise Refusal("the session has reached its budget; raise or remove the budget to go on")
    if ledger.idle_reason == "requires_action" and ledger.calls and not async_tools:
        raise Refusal(f"the session is waiting on responses to events [{', '.join(ledger.calls)}]")
    if kind == "user.define_outcome" and ledger.active_outcome:
        raise Refusal("an outcome is already active")
