"""Takes out all that a person or a model wrote, and keeps what a verdict rests on.

Only fields that are named here survive, so a field that the service adds cannot leak. Equal texts get
equal stand-ins, because a run is made good by one of the same name and a task is redone by its twin.
"""

import os
import re
from hashlib import blake2b
from typing import Any

from donewatch.events.wire import ADVISOR, Json
from donewatch.state.intake import CALL_TYPES, CHILD_FAILED

# An id, a stamp or an enum value. A new type of event could put prose under a name that we keep.
_TOKEN = r"[A-Za-z0-9_.:+/@-]{1,200}"
_KEPT = frozenset(
    {"type", "id", "status", "result", "evaluated_permission", "is_error", "iteration", "max_iterations"}
    | {
        "amount",
        "currency",
        "speed",
        "version",
        "model",
        "enabled",
        "downloadable",
        "size_bytes",
        "event_ids",
    }
    | {"processed_at", "created_at", "updated_at", "archived_at", "completed_at", "category"}
    | {
        "session_id",
        "session_thread_id",
        "to_session_thread_id",
        "from_session_thread_id",
        "parent_thread_id",
    }
    | {"tool_use_id", "custom_tool_use_id", "mcp_tool_use_id", "mcp_elicitation_id", "model_request_start_id"}
    | {"workflow_run_id", "workflow_run_phase_id", "phase_started_id", "outcome_id", "environment_id"}
    | {"outcome_evaluation_start_id", "file_id"}
)
_ENTERED = frozenset(
    {"stop_reason", "stop_details", "error", "retry_status", "result", "evaluation", "evaluated_permission"}
    | {"usage", "model_usage", "list_cost", "budget", "max_list_cost", "stats", "async_tools", "phases"}
    | {"content", "rubric", "agent", "model", "session", "threads", "events", "files", "outcome_evaluations"}
)
_KEPT_IN_NOTES = frozenset(
    {
        "settings",
        "simulated",
        "at",
        "state",
        "kind",
        "more",
        "event_id",
        "call_id",
        "thread_id",
        "reason",
        "name",
        "confirmed",
    }
)


class Redactor:
    def __init__(self) -> None:
        # A secret salt, or a short text could be found by guessing.
        self._salt = os.urandom(16)

    def __call__(self, record: Json) -> Json:
        kind = str(record.get("type"))
        kept = _KEPT_IN_NOTES if kind.startswith("donewatch.") else ("name",) if kind in CALL_TYPES else ()
        redacted = {
            name: value if name in kept else self._field(name, value) for name, value in record.items()
        }
        return redacted | {"redacted": True} if kind == "donewatch.recording" else redacted

    def _field(self, name: str, value: Any) -> Any:
        match value:
            case dict():
                return self(value) if name in _ENTERED else {}
            case list():
                return (
                    [self._field(name, item) for item in value] if name in _ENTERED or name in _KEPT else []
                )
            case str() if name not in _KEPT or not re.fullmatch(_TOKEN, value):
                return self._stand_in(value)
            case int() | float() if name not in _KEPT and not name.endswith(("_tokens", "_seconds")):
                return 0
        return value

    def _stand_in(self, text: str) -> str:
        if text in ("", ADVISOR):
            return text
        digest = blake2b(text.encode(errors="replace"), key=self._salt, digest_size=5).hexdigest()
        notice = re.match(CHILD_FAILED, text[:500])
        is_notice = notice and re.fullmatch(r"sthr_\w+", notice[1])
        return f"[child {notice[1]} failed: redacted]" if notice and is_notice else f"[redacted {digest}]"
