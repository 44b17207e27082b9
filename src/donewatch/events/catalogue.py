"""Every event type as a pydantic model. Unknown fields are kept, and enums are plain strings."""

from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import ValidationError

from donewatch.events.objects import Agent, Budget, Model, Usage
from donewatch.events.wire import Json


class Block(Model):
    type: str
    text: str | None = None


class Typed(Model):
    type: str


class StopReason(Typed):
    event_ids: list[str] | None = None


class StopDetails(Typed):
    category: str | None = None
    explanation: str | None = None


class ErrorDetails(Typed):
    message: str | None = None
    retry_status: Typed | None = None


class RunResult(Typed):
    error: ErrorDetails | None = None


class Phase(Model):
    id: str
    name: str | None = None
    description: str | None = None


class Event(Model):
    """What all events share. An event of an unknown type is an instance of just this."""

    type: str
    id: str | None = None
    processed_at: datetime | None = None
    """None while the event is queued."""


class UnreadableEvent(Event):
    """An event whose fields do not fit its type. They are kept as they came."""


class Message(Event):
    type: Literal["user.message", "system.message", "agent.message"]
    content: list[Block]


class Signal(Event):
    type: Literal[
        "agent.thinking",
        "agent.thread_context_compacted",
        "session.status_running",
        "session.status_rescheduled",
        "session.status_terminated",
        "session.deleted",
        "span.model_request_start",
    ]


class Interrupt(Event):
    type: Literal["user.interrupt"]
    session_thread_id: str | None = None


class DefineOutcome(Event):
    type: Literal["user.define_outcome"]
    outcome_id: str | None = None
    description: str
    rubric: Typed
    max_iterations: int | None = None


class _Call(Event):
    name: str
    input: dict[str, Any]
    evaluated_permission: str | None = None
    evaluation: Typed | None = None
    session_thread_id: str | None = None


class ToolUse(_Call):
    type: Literal["agent.tool_use", "agent.custom_tool_use"]


class McpToolUse(_Call):
    type: Literal["agent.mcp_tool_use"]
    mcp_server_name: str


class ToolConfirmation(Event):
    type: Literal["user.tool_confirmation"]
    tool_use_id: str
    result: str
    deny_message: str | None = None
    session_thread_id: str | None = None


class _Result(Event):
    content: list[Block] | None = None
    is_error: bool | None = None


class ToolResult(_Result):
    type: Literal["agent.tool_result"]
    tool_use_id: str


class McpToolResult(_Result):
    type: Literal["agent.mcp_tool_result"]
    mcp_tool_use_id: str


class WorkerResult(_Result):
    type: Literal["user.tool_result"]
    tool_use_id: str
    session_thread_id: str | None = None


class CustomToolResult(_Result):
    type: Literal["user.custom_tool_result"]
    custom_tool_use_id: str
    session_thread_id: str | None = None


class Elicitation(Event):
    type: Literal["agent.mcp_elicitation"]
    mcp_server_name: str
    mcp_tool_use_id: str
    request: Typed
    session_thread_id: str | None = None


class ElicitationResponse(Event):
    type: Literal["user.mcp_elicitation_response"]
    mcp_elicitation_id: str
    response: Typed
    session_thread_id: str | None = None


class ThreadMessageSent(Event):
    type: Literal["agent.thread_message_sent"]
    to_session_thread_id: str
    to_agent_name: str | None = None
    content: list[Block]


class ThreadMessageReceived(Event):
    type: Literal["agent.thread_message_received"]
    from_session_thread_id: str
    from_agent_name: str | None = None
    content: list[Block]


class _Idle(Event):
    stop_reason: StopReason
    stop_details: StopDetails | None = None


class SessionIdle(_Idle):
    type: Literal["session.status_idle"]


class SessionError(Event):
    type: Literal["session.error"]
    error: ErrorDetails


class SessionUsage(Event):
    type: Literal["session.usage"]
    usage: Usage
    budget: Budget | None = None


class SessionUpdated(Event):
    """Only what changed is in `model_fields_set`; a `budget` of None there means removed."""

    type: Literal["session.updated"]
    title: str | None = None
    metadata: dict[str, str] | None = None
    agent: Agent | None = None
    budget: Budget | None = None


class _AboutThread(Event):
    session_thread_id: str
    agent_name: str | None = None


class ThreadCreated(_AboutThread):
    type: Literal["session.thread_created"]
    workflow_run_id: str | None = None


class ThreadStatus(_AboutThread):
    type: Literal[
        "session.thread_status_running",
        "session.thread_status_rescheduled",
        "session.thread_status_terminated",
    ]


class ThreadIdle(_AboutThread, _Idle):
    type: Literal["session.thread_status_idle"]


class ModelRequestEnd(Event):
    type: Literal["span.model_request_end"]
    model_request_start_id: str
    is_error: bool | None = None
    model_usage: Usage


class _AboutOutcome(Event):
    outcome_id: str
    iteration: int


class EvaluationProgress(_AboutOutcome):
    type: Literal["span.outcome_evaluation_start", "span.outcome_evaluation_ongoing"]


class EvaluationEnd(_AboutOutcome):
    type: Literal["span.outcome_evaluation_end"]
    outcome_evaluation_start_id: str
    result: str
    explanation: str | None = None
    usage: Usage | None = None


class _AboutRun(Event):
    workflow_run_id: str


class RunCreated(_AboutRun):
    type: Literal["workflow_run.created"]
    name: str
    description: str | None = None
    phases: list[Phase]


class RunStatus(_AboutRun):
    type: Literal["workflow_run.status_running", "workflow_run.status_idle"]


class PhaseStarted(_AboutRun):
    type: Literal["workflow_run.phase_started"]
    workflow_run_phase_id: str


class PhaseEnded(_AboutRun):
    type: Literal["workflow_run.phase_ended"]
    workflow_run_phase_id: str
    phase_started_id: str


class RunError(Event):
    type: Literal["workflow_run.error"]
    workflow_run_id: str | None = None
    error: ErrorDetails


class RunEnded(_AboutRun):
    type: Literal["workflow_run.status_ended"]
    result: RunResult


MODELS: dict[str, type[Event]] = {
    event_type: model
    for model in list(globals().values())
    if isinstance(model, type) and issubclass(model, Event)
    for event_type in get_args(model.__annotations__.get("type"))
}


def parse_event(event: Json) -> Event:
    try:
        return MODELS.get(str(event.get("type")), Event).model_validate(event)
    except ValidationError:
        return UnreadableEvent.model_construct(**event)
