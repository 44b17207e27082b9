"""The small sequences of events that steps are made of. `child` is None for the primary thread."""

from itertools import dropwhile

from donewatch.simulator.ledger import ADVISOR, CALL_ID_KEYS, CONFIRMATION, Call
from donewatch.simulator.objects import session_usage
from donewatch.simulator.story.script import ADJACENT, Script
from donewatch.simulator.wire import Json, budget_limit, text_blocks

MODEL_USAGE = {
    "input_tokens": 1200,
    "output_tokens": 300,
    "cache_creation_input_tokens": 0,
    "cache_read_input_tokens": 0,
}


def thread_status(script: Script, child: str | None, status: str, fields: Json | None = None) -> None:
    thread_id = child or script.ledger.primary
    named = {"session_thread_id": thread_id, "agent_name": script.ledger.threads[thread_id].name}
    kind, named = f"session.thread_status_{status}", named | (fields or {})
    event_id = script.write(kind, named, child=child)
    if child:
        script.write(kind, named | {"id": event_id}, gap=0, lane=child)


def wake(script: Script, child: str | None) -> None:
    ledger = script.ledger
    if ledger.status != "running":
        script.write("session.status_running", lane=child)
    if (child or ledger.primary) not in ledger.working:
        thread_status(script, child, "running")


def open_request(script: Script, child: str | None, gap: int | None = None) -> None:
    if child not in script.ledger.model_requests:
        wake(script, child)
        script.write("span.model_request_start", gap=gap, child=child)


def close_request(script: Script, child: str | None, *, is_error: bool = False) -> None:
    if (start_id := script.ledger.model_requests.get(child)) is not None:
        fields = {"model_request_start_id": start_id, "is_error": is_error, "model_usage": MODEL_USAGE}
        script.write("span.model_request_end", fields, gap=ADJACENT, child=child)


def read(script: Script, child: str | None, kind: str, fields: Json) -> str:
    """A message is stamped just before the model request that reads it."""
    close_request(script, child)
    wake(script, child)
    event_id = script.write(kind, fields, child=child)
    open_request(script, child, ADJACENT)
    return event_id


def stop(reason: str, call_ids: list[str]) -> Json:
    listed = {"event_ids": call_ids} if reason == "requires_action" else {}
    return {"stop_reason": {"type": reason, **listed}}


def idle_thread(script: Script, child: str | None, reason: str, details: Json | None = None) -> None:
    close_request(script, child)
    thread_status(script, child, "idle", stop(reason, script.ledger.calls_of(child)) | (details or {}))
    ledger = script.ledger
    # Real traffic shows this for subagents only.
    if child and ledger.budget and not ledger.threads[child].run and ledger.threads[child].name != ADVISOR:
        report_usage(script, child)


def report_usage(script: Script, lane: str | None = None) -> None:
    ledger = script.ledger
    budget = {"budget": budget_limit(ledger.budget)} if ledger.budget else {}
    script.write("session.usage", {"usage": session_usage(ledger), **budget}, lane=lane)


def idle_session(script: Script, reason: str, details: Json | None = None, lane: str | None = None) -> None:
    report_usage(script, lane)
    fields = stop(reason, list(script.ledger.calls)) | (details or {})
    script.write("session.status_idle", fields, gap=ADJACENT, lane=lane)


def server_result(script: Script, call_id: str, call: Call, text: str, *, is_error: bool) -> None:
    kind = "agent.mcp_tool_result" if call.type == "agent.mcp_tool_use" else "agent.tool_result"
    fields = {CALL_ID_KEYS[kind]: call_id, "content": text_blocks(text), "is_error": is_error}
    script.write(kind, fields, child=call.child)


def answer(script: Script, event: Json, *, cross_post: bool = True) -> None:
    """A client's answer to a waiting call, and what the service does about it."""
    ledger, kind = script.ledger, event["type"]
    call_id = event[CALL_ID_KEYS[kind]]
    call = ledger.calls[call_id]
    close_request(script, call.child)
    if call.child is None:
        script.write(kind, event)
    elif cross_post:
        script.write(kind, event | {"session_thread_id": call.child})
        script.write(kind, event | {"id": script.new_id()}, gap=0, child=call.child)
    else:
        script.write(kind, event, child=call.child)
    if not ledger.is_paused_at_budget:
        _go_on(script, call.child)
    elif ledger.idle_reason == "requires_action":
        _stay_paused(script, call.child)
    if kind == CONFIRMATION and call_id not in ledger.calls:
        denied = event["result"] == "deny"
        text = (event.get("deny_message") or "The user denied this call.") if denied else "ok"
        server_result(script, call_id, call, text, is_error=denied)


def _go_on(script: Script, child: str | None) -> None:
    ledger = script.ledger
    waiting = ledger.calls_of(child)
    if not waiting:
        wake(script, child)
    elif ledger.idle_reason == "requires_action":
        # Answers are applied in the order of the calls, so one stays listed behind an unanswered call.
        listed = list(dropwhile(lambda each: each not in ledger.calls, ledger.stop_reason["event_ids"]))
        script.write("session.status_idle", stop("requires_action", listed or waiting))
    elif (child or ledger.primary) not in ledger.working:
        idle_thread(script, child, "requires_action")


def _stay_paused(script: Script, child: str | None) -> None:
    """At the cap an answer restarts nothing. The last one uncovers the budget as the reason."""
    ledger = script.ledger
    if not ledger.calls_of(child):
        idle_thread(script, child, "budget_reached")
    idle_session(script, "requires_action" if ledger.calls else "budget_reached")


def terminate_thread(script: Script, child: str) -> None:
    close_request(script, child)
    thread_status(script, child, "terminated")


def end_outcome(script: Script, outcome: Json, result: str, explanation: str, start_id: str = "") -> None:
    fields = {key: outcome[key] for key in ("outcome_id", "iteration")}
    fields |= {"result": result, "explanation": explanation, "usage": MODEL_USAGE}
    script.write("span.outcome_evaluation_end", fields | {"outcome_evaluation_start_id": start_id})
