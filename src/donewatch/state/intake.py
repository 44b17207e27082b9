"""Takes the facts out of each type of event, and leaves the payload behind.

A fact is a `Ledger` method with its arguments, kept so that the ledger can be rebuilt when an
event turns up out of place. Calls and cost do not depend on order and are recorded at once.
"""

import re
from collections.abc import Callable
from sys import intern
from typing import Any

from donewatch.events.wire import Json, budget_cents, cost_cents, dig, text_of
from donewatch.state.calls import RESULT_FIELDS, Calls
from donewatch.state.ledger import Ledger
from donewatch.state.position import NEVER, At
from donewatch.state.usage import Usage

type Fact = tuple[Callable[..., object], *tuple[Any, ...]]

CALL_TYPES = ("agent.tool_use", "agent.mcp_tool_use", "agent.custom_tool_use", "agent.mcp_elicitation")
CHILD_FAILED = r"(?s)\[child (\S+) failed: ?(.*?)\]?\s*$"
_DETAIL_LENGTH = 500


def _detail(value: object) -> str | None:
    return None if value is None else str(value)[:_DETAIL_LENGTH]


def _name(name: str | None) -> str | None:
    return name and intern(name)


class Intake:
    def __init__(self, calls: Calls, usage: Usage) -> None:
        self._calls, self._usage = calls, usage
        self.requests: list[At] = []
        self.messages: list[At] = []
        self.own_calls: list[At] = []
        self.last_message: tuple[At, object] = (NEVER, None)
        self.is_repeat = False
        """Set by `History` while the event in hand is one that it has seen with another stamp."""

    def reader(self, event_type: str) -> Callable[[At, Json], Fact | None] | None:
        if event_type in CALL_TYPES:
            return self._call
        if event_type in RESULT_FIELDS:
            field, answered = RESULT_FIELDS[event_type], self._calls.answered
            return lambda at, event: answered(event[field])
        if event_type.startswith("session.thread_status_"):
            return self._thread_status
        return getattr(self, "_on_" + event_type.replace(".", "_"), None)

    def _call(self, at: At, event: Json) -> None:
        self._calls.made(at, event, self.is_repeat)
        # A child's cross-posted call is no sign that the agent itself is at work.
        if not event.get("session_thread_id"):
            self.own_calls.append(at)

    def _thread_status(self, at: At, event: Json) -> Fact:
        thread_id = intern(event["session_thread_id"])
        status = intern(event["type"].removeprefix("session.thread_status_"))
        reason = self._stop_reason(at, event, thread_id) if status == "idle" else None
        return (Ledger.thread_status, thread_id, _name(event.get("agent_name")), status, reason)

    def _stop_reason(self, at: At, event: Json, thread_id: str | None) -> str:
        for call_id in event["stop_reason"].get("event_ids") or ():
            self._calls.listed(at, call_id, thread_id)
        return intern(event["stop_reason"]["type"])

    def _on_user_message(self, at: At, event: Json) -> Fact:
        return (Ledger.input, None)

    def _on_user_define_outcome(self, at: At, event: Json) -> Fact:
        return (Ledger.input, event.get("outcome_id") or "")

    def _on_user_interrupt(self, at: At, event: Json) -> Fact:
        return (Ledger.interrupt, event.get("session_thread_id") or None)

    def _on_user_tool_confirmation(self, at: At, event: Json) -> None:
        self._calls.confirmed(at, event["tool_use_id"], event["result"], event.get("id"))

    def _on_agent_message(self, at: At, event: Json) -> None:
        self.messages.append(at)
        if at > self.last_message[0]:
            self.last_message = (at, event.get("content"))

    def _on_span_model_request_start(self, at: At, event: Json) -> None:
        self.requests.append(at)

    def _on_agent_thread_message_sent(self, at: At, event: Json) -> Fact:
        return (
            Ledger.thread_tasked,
            intern(event["to_session_thread_id"]),
            _name(event.get("to_agent_name")),
        )

    def _on_agent_thread_message_received(self, at: At, event: Json) -> Fact:
        sender = intern(event["from_session_thread_id"])
        notice = re.match(CHILD_FAILED, text_of(event.get("content"))[:_DETAIL_LENGTH])
        failure = notice[2] if notice and notice[1] == sender else None
        return (Ledger.thread_reported, sender, _name(event.get("from_agent_name")), failure)

    def _on_session_status_running(self, at: At, event: Json) -> Fact:
        return (Ledger.session_running,)

    _on_session_status_rescheduled = _on_session_status_running

    def _on_session_status_terminated(self, at: At, event: Json) -> Fact:
        return (Ledger.session_terminated,)

    def _on_session_status_idle(self, at: At, event: Json) -> Fact:
        detail = dig(event, "stop_details", "explanation") or dig(event, "stop_details", "category")
        names_calls = bool(event["stop_reason"].get("event_ids"))
        return (Ledger.session_idle, self._stop_reason(at, event, None), names_calls, _detail(detail))

    def _on_session_error(self, at: At, event: Json) -> Fact:
        error = event["error"]
        retry = dig(error, "retry_status", "type")
        return (Ledger.session_error, event.get("id"), error["type"], _detail(error.get("message")), retry)

    def _on_session_usage(self, at: At, event: Json) -> None:
        self._usage.spent(cost_cents(event))
        if (budget := budget_cents(event)) is not None:
            self._usage.capped(at, budget)

    def _on_session_updated(self, at: At, event: Json) -> Fact | None:
        # An SDK dump writes null for all that did not change, where the service's null means "removed".
        is_filler = event.get("agent", ...) is None and (event.get("title") or event.get("metadata"))
        if "budget" not in event or (event["budget"] is None and is_filler):
            return None
        self._usage.capped(at, budget_cents(event))
        return (Ledger.budget_updated,)

    def _on_session_thread_created(self, at: At, event: Json) -> Fact:
        name, run_id = _name(event.get("agent_name")), _name(event.get("workflow_run_id")) or None
        return (Ledger.thread_created, intern(event["session_thread_id"]), name, run_id)

    def _on_span_outcome_evaluation_start(self, at: At, event: Json) -> Fact:
        return (Ledger.outcome_seen, event["outcome_id"])

    def _on_span_outcome_evaluation_end(self, at: At, event: Json) -> Fact:
        return (
            Ledger.outcome_graded,
            event["outcome_id"],
            event["result"],
            _detail(event.get("explanation")),
        )

    def _on_workflow_run_created(self, at: At, event: Json) -> Fact:
        phases = {phase["id"]: phase.get("name") for phase in event.get("phases") or ()}
        return (Ledger.run_created, event["workflow_run_id"], event.get("name"), phases)

    def _on_workflow_run_status_running(self, at: At, event: Json) -> Fact:
        return (Ledger.run_status, event["workflow_run_id"], True)

    def _on_workflow_run_status_idle(self, at: At, event: Json) -> Fact:
        return (Ledger.run_status, event["workflow_run_id"], False)

    def _on_workflow_run_phase_started(self, at: At, event: Json) -> Fact:
        return (Ledger.run_phase, event["workflow_run_id"], event["workflow_run_phase_id"], False)

    def _on_workflow_run_phase_ended(self, at: At, event: Json) -> Fact:
        return (Ledger.run_phase, event["workflow_run_id"], event["workflow_run_phase_id"], True)

    def _on_workflow_run_error(self, at: At, event: Json) -> Fact:
        kind, message = dig(event, "error", "type") or "unknown_error", dig(event, "error", "message")
        return (Ledger.run_error, event.get("workflow_run_id"), event.get("id"), str(kind), _detail(message))

    def _on_workflow_run_status_ended(self, at: At, event: Json) -> Fact:
        result = event["result"]
        kind, message = _detail(dig(result, "error", "type")), _detail(dig(result, "error", "message"))
        return (Ledger.run_ended, event["workflow_run_id"], result["type"], kind, message)
