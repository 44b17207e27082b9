"""What the service knows about a session, folded from its events and from cues.

A cue is a fact that no event carries, such as cost in mid-turn. Its type starts with `cue.`.
"""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, fields
from typing import NamedTuple, Self

from donewatch.simulator.wire import SECOND, Json, budget_cents, format_stamp

ADVISOR = "anthropic.advisor"
CONFIRMATION = "user.tool_confirmation"
CUSTOM_RESULT = "user.custom_tool_result"
WORKER_RESULT = "user.tool_result"
CALL_ID_KEYS = {
    CONFIRMATION: "tool_use_id",
    CUSTOM_RESULT: "custom_tool_use_id",
    WORKER_RESULT: "tool_use_id",
    "agent.tool_result": "tool_use_id",
    "agent.mcp_tool_result": "mcp_tool_use_id",
}
WEB_TOOLS = ("web_fetch", "web_search")


class Call(NamedTuple):
    type: str
    child: str | None
    awaits: tuple[str, ...]
    """The types of the answers that it still needs, in order."""


class ThreadState(NamedTuple):
    name: str
    created: int
    updated: int
    run: str | None = None
    status: str = "idle"
    stop_reason: str | None = None
    has_run: bool = False
    has_stopped: bool = False
    cents: int = 0
    overrides: Json | None = None


class Output(NamedTuple):
    file: Json
    content: bytes | None
    listed_from: int


@dataclass
class Ledger:
    """Values inside the containers are never changed in place, so that a fork can be shallow."""

    primary: str
    self_hosted: bool = False
    budget: int | None = None
    cents: int | None = 0
    status: str = "idle"
    stop_reason: Json = field(default_factory=dict)
    budget_pauses: int = 0
    updated: int = 0
    archived: int | None = None
    usage: Json = field(default_factory=dict)
    overrides: Json = field(default_factory=dict)
    threads: dict[str, ThreadState] = field(default_factory=dict)
    working: dict[str, None] = field(default_factory=dict)
    model_requests: dict[str | None, str] = field(default_factory=dict)
    calls: dict[str, Call] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)
    answered: set[str] = field(default_factory=set)
    open_runs: dict[str, str] = field(default_factory=dict)
    open_phases: dict[str, Json] = field(default_factory=dict)
    queued: dict[str, Json] = field(default_factory=dict)
    outcomes: dict[str, Json] = field(default_factory=dict)
    outputs: dict[str, Output] = field(default_factory=dict)

    def fork(self) -> Self:
        return type(self)(**{each.name: copy(getattr(self, each.name)) for each in fields(self)})

    def apply(self, event: Json, stamp: int | None, child: str | None = None) -> None:
        """Take in an event of the session's own list, or of the list of `child`."""
        kind = event.get("type", "")
        if stamp is None:
            self.queued[event.get("id", "")] = event
            return
        if self.queued:
            self.queued.pop(event.get("id", ""), None)
        if kind == "span.model_request_start":
            self.model_requests[child] = event.get("id", "")
            if self.outcomes and (outcome := self.active_outcome) and outcome["result"] == "pending":
                self.outcomes[outcome["outcome_id"]] = outcome | {"result": "running"}
        elif kind == "span.model_request_end":
            self.model_requests.pop(child, None)
        elif (fold := FOLDS.get(kind)) and (child is None or kind in CALL_ID_KEYS):
            # A story may hold a malformed event on purpose. It is served, but it changes nothing.
            with suppress(LookupError, TypeError, ValueError, AttributeError):
                fold(self, event, stamp)

    @property
    def busy(self) -> bool:
        return bool(self.working) or "running" in self.open_runs.values()

    @property
    def idle_reason(self) -> str | None:
        return self.stop_reason.get("type") if self.status == "idle" else None

    @property
    def is_paused_at_budget(self) -> bool:
        """A call that waits hides the budget from the session's stop reason."""
        is_at_cap = self.cents is not None and self.budget is not None and self.cents >= self.budget
        return self.idle_reason == "budget_reached" or (self.idle_reason == "requires_action" and is_at_cap)

    @property
    def active_outcome(self) -> Json | None:
        return next((each for each in self.outcomes.values() if not each["completed_at"]), None)

    def calls_of(self, child: str | None) -> list[str]:
        return [call_id for call_id, call in self.calls.items() if call.child == child]

    def _session_status(self, event: Json, stamp: int) -> None:
        self.status = _status_in(event)
        self.updated = stamp
        if self.status == "running":
            return
        if self.status == "terminated":
            self.calls.clear()
        elif self.status == "idle":
            self._session_idle(event["stop_reason"], stamp)

    def _session_idle(self, stop_reason: Json, stamp: int) -> None:
        reason = stop_reason["type"]
        self.stop_reason = stop_reason
        self.budget_pauses += reason == "budget_reached"
        if self.primary in self.working:
            self._set_status(self.primary, "idle", reason, stamp)
        if reason == "end_turn":
            self.calls.clear()
        for call_id in stop_reason.get("event_ids") or ():
            if call_id not in self.calls and call_id not in self.answered:
                self.calls[call_id] = Call("agent.tool_use", None, (WORKER_RESULT,))

    def _thread_created(self, event: Json, stamp: int) -> None:
        thread = ThreadState(event["agent_name"], stamp, stamp, event.get("workflow_run_id"))
        self.threads[event["session_thread_id"]] = thread

    def _thread_status(self, event: Json, stamp: int) -> None:
        thread_id = event["session_thread_id"]
        if thread_id not in self.threads:
            self._thread_created(event, stamp)
        self._set_status(thread_id, _status_in(event), (event.get("stop_reason") or {}).get("type"), stamp)

    def _set_status(self, thread_id: str, status: str, reason: str | None, stamp: int) -> None:
        thread, works = self.threads[thread_id], status in ("running", "rescheduling")
        self.threads[thread_id] = thread._replace(
            status=status,
            stop_reason=reason,
            updated=stamp,
            has_run=True,
            has_stopped=thread.has_stopped or not works,
        )
        if works:
            self.working[thread_id] = None
            return
        self.working.pop(thread_id, None)
        if status == "terminated" or reason == "end_turn":
            for call_id in self.calls_of(thread_id):
                del self.calls[call_id]

    def _message_received(self, event: Json, stamp: int) -> None:
        sender = event["from_session_thread_id"]
        if event["content"][0].get("text", "").startswith(f"[child {sender} failed:"):
            self._set_status(sender, "terminated", None, stamp)

    def _call(self, event: Json, stamp: int) -> None:
        kind, permission = event["type"], event.get("evaluated_permission")
        awaits: tuple[str, ...] = ()
        if permission == "ask":
            self.asked.add(event["id"])
            awaits = (CONFIRMATION,)
        if kind == "agent.custom_tool_use":
            awaits += (CUSTOM_RESULT,)
        elif kind == "agent.tool_use" and self.self_hosted and event["name"] not in WEB_TOOLS:
            awaits += (WORKER_RESULT,)
        if awaits and permission == "deny":
            # The server has closed it, so a client's result has no effect.
            self.answered.add(event["id"])
        elif awaits:
            self.calls[event["id"]] = Call(kind, event.get("session_thread_id"), awaits)

    def _answer(self, event: Json, stamp: int) -> None:
        call_id = event[CALL_ID_KEYS[event["type"]]]
        if (call := self.calls.get(call_id)) is None:
            return
        awaits = tuple(kind for kind in call.awaits if kind != CONFIRMATION)
        if event.get("result") == "allow" and awaits:
            self.calls[call_id] = call._replace(awaits=awaits)
        else:
            del self.calls[call_id]
            self.answered.add(call_id)

    def _usage(self, event: Json, stamp: int) -> None:
        self.usage = event["usage"]
        cost = self.usage.get("list_cost")
        self.cents = int(cost["amount"]) if cost else None

    def _updated(self, event: Json, stamp: int) -> None:
        if "budget" in event:
            self.budget = budget_cents(event["budget"])
        self.overrides |= {key: event[key] for key in ("title", "metadata", "agent") if event.get(key)}

    def _settings(self, cue: Json, stamp: int) -> None:
        self.updated = stamp
        self.overrides |= {key: cue[key] for key in ("title", "metadata") if key in cue}

    def _run(self, event: Json, stamp: int) -> None:
        run_id = event["workflow_run_id"]
        match event["type"].removeprefix("workflow_run."):
            case "created" | "status_running":
                self.open_runs[run_id] = "running"
            case "status_idle":
                self.open_runs[run_id] = "idle"
            case "phase_started":
                self.open_phases[run_id] = event
            case "phase_ended":
                self.open_phases.pop(run_id, None)
            case "status_ended":
                self.open_runs.pop(run_id, None)
                for thread_id in [each for each in self.working if self.threads[each].run == run_id]:
                    self._set_status(thread_id, "terminated", None, stamp)

    def _runs_interrupted(self, cue: Json, stamp: int) -> None:
        """A new budget does not resume these."""
        self.open_runs = dict.fromkeys(self.open_runs, "interrupted")

    def _outcome(self, event: Json, stamp: int) -> None:
        outcome_id = event["outcome_id"]
        news: Json = {"iteration": event.get("iteration", 0), "completed_at": None}
        if event["type"] == "user.define_outcome":
            news |= {"type": "outcome_evaluation", "outcome_id": outcome_id, "result": "pending"}
            self.outcomes[outcome_id] = news | {"description": event["description"], "explanation": None}
            return
        if "result" not in event:
            news["result"] = "evaluating"
        elif event["result"] == "needs_revision":
            news |= {
                "result": "running",
                "iteration": event["iteration"] + 1,
                "explanation": event["explanation"],
            }
        else:
            news |= {key: event[key] for key in ("result", "explanation")}
            news["completed_at"] = format_stamp(stamp)
        self.outcomes[outcome_id] = self.outcomes[outcome_id] | news

    def _spend(self, cue: Json, stamp: int) -> None:
        if self.cents is not None:
            self.cents += cue["cents"]
        if thread := self.threads.get(cue["thread"]):
            self.threads[cue["thread"]] = thread._replace(cents=thread.cents + cue["cents"])

    def _describe_thread(self, cue: Json, stamp: int) -> None:
        thread_id, overrides = cue["thread"], dict(cue["fields"])
        status = overrides.pop("status", None)
        thread = self.threads.get(thread_id) or ThreadState("agent", stamp, stamp)
        self.threads[thread_id] = thread._replace(overrides=(thread.overrides or {}) | overrides)
        if status and status != thread.status:
            self._set_status(thread_id, status, None, stamp)
        if cue.get("failed"):
            # Whatever the thread list says, the session no longer waits for it.
            self.working.pop(thread_id, None)

    def _describe_session(self, cue: Json, stamp: int) -> None:
        session = cue["fields"]
        self.status = session.get("status") or self.status
        if session.get("archived_at"):
            self.archived = stamp
        if "budget" in session:
            self.budget = budget_cents(session["budget"])
        if session.get("usage") is not None:
            self._usage(session, stamp)

    def _output(self, cue: Json, stamp: int) -> None:
        file = cue["file"] | {"created_at": format_stamp(stamp)}
        listed_from = stamp + round(cue["delay"] * SECOND) if cue["delay"] else 0
        self.outputs[file["id"]] = Output(file, cue["content"], listed_from)


def _status_in(event: Json) -> str:
    status: str = event["type"].rpartition("_")[2]
    return "rescheduling" if status == "rescheduled" else status


STATUSES = ("running", "idle", "rescheduled", "terminated")
RUN_EVENTS = ("created", "status_running", "status_idle", "status_ended", "phase_started", "phase_ended")
FOLDS: dict[str, Callable[[Ledger, Json, int], None]] = {
    **{f"session.status_{status}": Ledger._session_status for status in STATUSES},
    **{f"session.thread_status_{status}": Ledger._thread_status for status in STATUSES},
    **{f"workflow_run.{name}": Ledger._run for name in RUN_EVENTS},
    **dict.fromkeys(("agent.tool_use", "agent.mcp_tool_use", "agent.custom_tool_use"), Ledger._call),
    **dict.fromkeys(CALL_ID_KEYS, Ledger._answer),
    "agent.thread_message_received": Ledger._message_received,
    "session.thread_created": Ledger._thread_created,
    "session.usage": Ledger._usage,
    "session.updated": Ledger._updated,
    "user.define_outcome": Ledger._outcome,
    "span.outcome_evaluation_start": Ledger._outcome,
    "span.outcome_evaluation_end": Ledger._outcome,
    "cue.runs_interrupted": Ledger._runs_interrupted,
    "cue.settings": Ledger._settings,
    "cue.spend": Ledger._spend,
    "cue.thread": Ledger._describe_thread,
    "cue.session": Ledger._describe_session,
    "cue.output": Ledger._output,
}
