"""What we know of each event type: its fields, and the shape of those that a verdict rests on.

These are schemas for pydantic's core, which starts in a fraction of the time that a model does.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

lazy from pydantic_core import SchemaValidator, ValidationError

from donewatch.events.wire import Json, dig


def _optional(schema: Json) -> Json:
    return {"type": "nullable", "schema": schema}


def _object(**fields: Json) -> Json:
    return {
        "type": "typed-dict",
        "fields": {
            name: {"type": "typed-dict-field", "schema": schema, "required": schema["type"] != "nullable"}
            for name, schema in fields.items()
        },
    }


def _list(items: Json) -> Json:
    return {"type": "list", "items_schema": items}


_TEXT: Json = {"type": "str", "strict": True}
_MAYBE_TEXT = _optional(_TEXT)
_ANYTHING = _optional({"type": "any"})
_STOP = _object(type=_TEXT, event_ids=_optional(_list(_TEXT)))
_CALL = {"id": _TEXT, "name": _TEXT, "evaluated_permission": _MAYBE_TEXT, "session_thread_id": _MAYBE_TEXT}
_THREAD = {"session_thread_id": _TEXT, "agent_name": _MAYBE_TEXT}
_RUN = {"workflow_run_id": _TEXT}
_PHASE = _RUN | {"workflow_run_phase_id": _TEXT}
_RESULT_REST = "content is_error session_thread_id"

# Type: the fields that must be readable, and the names of the others.
_SHAPES: dict[str, tuple[dict[str, Json], str]] = {
    "user.message": ({}, "content"),
    "user.interrupt": ({"session_thread_id": _MAYBE_TEXT}, ""),
    "user.tool_confirmation": ({"tool_use_id": _TEXT, "result": _TEXT}, "deny_message session_thread_id"),
    "user.custom_tool_result": ({"custom_tool_use_id": _TEXT}, _RESULT_REST),
    "user.tool_result": ({"tool_use_id": _TEXT}, _RESULT_REST),
    "user.define_outcome": ({"outcome_id": _MAYBE_TEXT}, "description rubric max_iterations"),
    "user.mcp_elicitation_response": ({"mcp_elicitation_id": _TEXT}, "response session_thread_id"),
    "system.message": ({}, "content"),
    "agent.message": ({}, "content"),
    "agent.thinking": ({}, ""),
    "agent.tool_use": (_CALL, "input evaluation"),
    "agent.mcp_tool_use": (_CALL | {"mcp_server_name": _MAYBE_TEXT}, "input evaluation"),
    "agent.custom_tool_use": (_CALL, "input evaluation"),
    "agent.mcp_elicitation": (
        {"id": _TEXT, "session_thread_id": _MAYBE_TEXT},
        "mcp_server_name mcp_tool_use_id request",
    ),
    "agent.tool_result": ({"tool_use_id": _TEXT}, "content is_error"),
    "agent.mcp_tool_result": ({"mcp_tool_use_id": _TEXT}, "content is_error"),
    "agent.thread_message_sent": ({"to_session_thread_id": _TEXT, "to_agent_name": _MAYBE_TEXT}, "content"),
    "agent.thread_message_received": (
        {"from_session_thread_id": _TEXT, "from_agent_name": _MAYBE_TEXT},
        "content",
    ),
    "agent.thread_context_compacted": ({}, ""),
    "session.status_running": ({}, ""),
    "session.status_rescheduled": ({}, ""),
    "session.status_terminated": ({}, ""),
    "session.status_idle": ({"stop_reason": _STOP}, "stop_details"),
    "session.error": (
        {"error": _object(type=_TEXT, message=_MAYBE_TEXT, retry_status=_optional(_object(type=_TEXT)))},
        "",
    ),
    "session.usage": ({}, "usage budget"),
    "session.updated": ({}, "title metadata agent budget"),
    "session.deleted": ({}, ""),
    "session.thread_created": (_THREAD | {"workflow_run_id": _MAYBE_TEXT}, ""),
    "session.thread_status_running": (_THREAD, ""),
    "session.thread_status_rescheduled": (_THREAD, ""),
    "session.thread_status_terminated": (_THREAD, ""),
    "session.thread_status_idle": (_THREAD | {"stop_reason": _STOP}, "stop_details"),
    "span.model_request_start": ({}, ""),
    "span.model_request_end": ({}, "model_request_start_id is_error model_usage"),
    "span.outcome_evaluation_start": ({"outcome_id": _TEXT}, "iteration"),
    "span.outcome_evaluation_ongoing": ({}, "outcome_id iteration"),
    "span.outcome_evaluation_end": (
        {"outcome_id": _TEXT, "result": _TEXT, "explanation": _MAYBE_TEXT},
        "iteration outcome_evaluation_start_id usage",
    ),
    "workflow_run.created": (
        _RUN | {"name": _MAYBE_TEXT, "phases": _optional(_list(_object(id=_TEXT, name=_MAYBE_TEXT)))},
        "description",
    ),
    "workflow_run.status_running": (_RUN, ""),
    "workflow_run.status_idle": (_RUN, ""),
    "workflow_run.phase_started": (_PHASE, ""),
    "workflow_run.phase_ended": (_PHASE, "phase_started_id"),
    "workflow_run.error": ({"workflow_run_id": _MAYBE_TEXT}, "error"),
    "workflow_run.status_ended": (_RUN | {"result": _object(type=_TEXT)}, ""),
}

STOP_REASONS = ("end_turn", "requires_action", "budget_reached", "retries_exhausted", "refusal")
STATUSES = ("idle", "running", "rescheduling", "terminated")
_SESSION_ERRORS = (
    *("model_overloaded_error", "model_rate_limited_error", "model_request_failed_error", "billing_error"),
    *("mcp_connection_failed_error", "mcp_authentication_failed_error", "credential_host_unreachable_error"),
    *("tool_use_limit_reached_error", "compaction_limit_reached_error", "repository_authentication_error"),
    *("repository_forbidden_error", "repository_not_found_error", "repository_checkout_error"),
    *("repository_clone_error", "media_download_failed_error", "media_processing_failed_error"),
    *("media_rejected_error", "image_dimensions_too_large_error", "file_not_found_error", "unknown_error"),
    *("s3_access_denied_error", "s3_not_found_error", "s3_mount_error", "s3_copy_error"),
    *("mount_path_conflict_error", "working_directory_error"),
)
_RUN_ERRORS = (
    "timeout_error",
    "program_error",
    "thread_limit_error",
    "max_workflow_runs_error",
    "unknown_error",
)

type _Enums = dict[tuple[str, ...], tuple[str, ...]]
_PERMISSIONS: _Enums = {("evaluated_permission",): ("allow", "ask", "deny")}
_ENUMS: dict[str, _Enums] = {
    "user.tool_confirmation": {("result",): ("allow", "deny")},
    "agent.tool_use": _PERMISSIONS,
    "agent.mcp_tool_use": _PERMISSIONS,
    "agent.custom_tool_use": _PERMISSIONS,
    "session.status_idle": {("stop_reason", "type"): STOP_REASONS},
    "session.thread_status_idle": {("stop_reason", "type"): STOP_REASONS},
    "session.error": {
        ("error", "type"): _SESSION_ERRORS,
        ("error", "retry_status", "type"): ("retrying", "exhausted", "terminal"),
    },
    "span.outcome_evaluation_end": {
        ("result",): ("needs_revision", "satisfied", "max_iterations_reached", "failed", "interrupted")
    },
    "workflow_run.error": {("error", "type"): _RUN_ERRORS},
    "workflow_run.status_ended": {
        ("result", "type"): ("completed", "stopped", "error"),
        ("result", "error", "type"): _RUN_ERRORS,
    },
}

EVENT_TYPES = frozenset(_SHAPES)
PREVIEW_TYPES = ("event_start", "event_delta")


def novelties(event: Json) -> Iterator[str]:
    """The fields and enum values in an event of a known type that we have not heard of."""
    kind = event["type"]
    for field in event.keys() - fields_of(kind):
        if event[field] is not None:
            yield f"{kind}.{field}"
    for path, known in _ENUMS.get(kind, {}).items():
        if (value := dig(event, *path)) is not None and value not in known:
            yield f"{kind}.{'.'.join(path)}={value}"


@cache
def fields_of(event_type: str) -> frozenset[str]:
    checked, others = _SHAPES[event_type]
    return frozenset(["id", "type", "processed_at", *checked, *others.split()])


@cache
def _validator(event_type: str) -> SchemaValidator:
    schema: Any = _object(**_SHAPES[event_type][0])
    return SchemaValidator(schema)


@cache
def plainness_check(event_type: str) -> Callable[[Json], bool]:
    """Whether an event has no flaw and no novelty. It runs on every event, so it is one native call."""
    checked, enums = _SHAPES[event_type][0], _ENUMS.get(event_type, {})
    if not checked:
        return fields_of(event_type).issuperset
    schema: Any = _object(**dict.fromkeys(fields_of(event_type), _ANYTHING) | checked)
    for path, known in enums.items():
        schema = _narrowed(schema, path, {"type": "literal", "expected": list(known)})
    return SchemaValidator(schema | {"extra_behavior": "forbid"}).isinstance_python


def _narrowed(schema: Json, path: tuple[str, ...], leaf: Json) -> Json:
    """The same schema, with `leaf` for the value at a path."""
    if schema["type"] == "nullable":
        return _optional(_narrowed(schema["schema"], path, leaf))
    if not path:
        return leaf
    fields = {name: field["schema"] for name, field in schema.get("fields", {}).items()}
    return _object(**fields | {path[0]: _narrowed(fields.get(path[0], _ANYTHING), path[1:], leaf)})


def flaw_in(event: Json) -> str | None:
    """Why an event of a known type cannot be read, if it cannot."""
    try:
        _validator(event["type"]).validate_python(event)
    except ValidationError as error:
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return None
