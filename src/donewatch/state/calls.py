"""Tool calls: which of them wait on a client, and for what."""

from collections.abc import Container
from math import inf
from typing import Any, NamedTuple

from donewatch.events.wire import Json
from donewatch.state.ledger import Ledger
from donewatch.state.position import NEVER, At

RESULT_FIELDS = {
    "agent.tool_result": "tool_use_id",
    "user.tool_result": "tool_use_id",
    "agent.mcp_tool_result": "mcp_tool_use_id",
    "user.custom_tool_result": "custom_tool_use_id",
    "user.mcp_elicitation_response": "mcp_elicitation_id",
}
_SERVER_TOOLS = ("web_fetch", "web_search")
_UNCONFIRMED = ("allow", "deny", None)


class Call:
    """A tool call. `id` is its event's id, and stays the same across restarts."""

    type: str | None = None
    name: str | None = None
    input: Any = None
    server: str | None = None
    permission: str | None = None
    thread_id: str | None = None
    at = NEVER
    first_listed_at = NEVER
    listed_at = NEVER
    listed_by_thread_at = NEVER
    decision: str | None = None
    decided_at = NEVER
    """NEVER while the confirmation is queued."""
    has_result = False
    refusal: str | None = None
    """Why the service would not take our own answer."""

    def __init__(self, call_id: str) -> None:
        self.id = call_id
        self.confirmations: dict[str | None, tuple[At, str]] = {}
        """By event id, since a confirmation's stamp can change."""

    def __repr__(self) -> str:
        return f"Call(id={self.id!r}, name={self.name!r}, input={self.input!r})"

    @property
    def label(self) -> str:
        if self.name is None:
            return f"call {self.id}"
        return f"{self.server}/{self.name}" if self.server else self.name

    @property
    def since(self) -> At:
        return self.at or self.first_listed_at

    @property
    def is_custom(self) -> bool:
        return self.type == "agent.custom_tool_use"

    @property
    def asks(self) -> bool:
        """An unknown permission counts as asking."""
        return self.permission not in _UNCONFIRMED

    @property
    def is_denied(self) -> bool:
        return "deny" in (self.permission, self.decision)

    @property
    def runs_in_sandbox(self) -> bool:
        return self.type == "agent.tool_use" and self.name not in _SERVER_TOOLS


class Wait(NamedTuple):
    call: Call
    kind: str
    """`confirmation`, `tool_result`, `worker` or `elicitation`."""
    since: At


class Calls:
    def __init__(self, seen: Container[str]) -> None:
        self.by_id: dict[str, Call] = {}
        self.denied: dict[str, Call] = {}
        self._seen = seen
        self._open: dict[str, Call] = {}
        # Nearly all calls are allowed and get a result at once. Those leave no trace here.
        self._routine: dict[str, tuple[At, str, str]] = {}
        self._early_results: set[str] = set()
        self._not_understood: set[str] = set()

    def made(self, at: At, event: Json, is_repeat: bool) -> None:
        call_id, kind = event["id"], event["type"]
        permission, thread_id = event.get("evaluated_permission"), event.get("session_thread_id")
        if is_repeat and self._is_forgotten(call_id):
            return
        is_routine = permission == "allow" and thread_id is None and kind != "agent.custom_tool_use"
        if is_routine and call_id not in self.by_id:
            if call_id in self._early_results:
                self._early_results.remove(call_id)
            else:
                self._routine[call_id] = (at, kind, event.get("name", ""))
            return
        call = self._get(call_id)
        call.at, call.type, call.permission = at, kind, permission
        call.name, call.server = event.get("name"), event.get("mcp_server_name")
        call.thread_id = thread_id or call.thread_id
        call.input = event.get("input", event.get("request"))
        self._tidy(call)

    def not_understood(self, event_id: str) -> None:
        """An event that we cannot read may be a call, and an idle may yet list it."""
        self._not_understood.add(event_id)

    def listed(self, at: At, call_id: str, thread_id: str | None) -> None:
        if self._is_forgotten(call_id):
            return
        call = self._get(call_id)
        call.first_listed_at = min(call.first_listed_at or at, at)
        call.listed_at = max(call.listed_at, at)
        if thread_id:
            call.thread_id = call.thread_id or thread_id
            call.listed_by_thread_at = max(call.listed_by_thread_at, at)

    def confirmed(self, at: At, call_id: str, decision: str, event_id: str | None = None) -> None:
        """The first confirmation counts, and those still queued come last."""
        if self._is_forgotten(call_id):
            return
        call = self._get(call_id)
        call.confirmations[event_id] = (at, decision)
        call.decided_at, call.decision = min(call.confirmations.values(), key=lambda each: each[0] or inf)
        self._tidy(call)

    def answered(self, call_id: str) -> None:
        if self._routine.pop(call_id, None):
            return
        if call := self.by_id.get(call_id):
            call.has_result = True
            self._tidy(call)
        else:
            self._early_results.add(call_id)

    def reopen(self) -> None:
        """The ledger was rebuilt, so what it had closed must be judged again."""
        self._open = dict(self.by_id)

    def waiting(self, ledger: Ledger, environment: str | None) -> list[Wait]:
        """Oldest first, which is the order in which the service applies answers."""
        if environment == "self_hosted":
            for call_id in list(self._routine):
                self._get(call_id)
        waits = []
        for call in list(self._open.values()):
            if self._is_closed(call, ledger):
                del self._open[call.id]
            elif not self._was_interrupted(call, ledger) and (kind := _awaited(call, ledger, environment)):
                waits.append(Wait(call, kind, max(call.since, call.decided_at)))
        return sorted(waits, key=lambda wait: wait.call.since)

    def may_need_worker(self, ledger: Ledger) -> bool:
        """Whether the environment's kind would change what waits."""
        return any(
            at > ledger.calls_closed_at and kind == "agent.tool_use" and name not in _SERVER_TOOLS
            for at, kind, name in self._routine.values()
        ) or any(call.runs_in_sandbox and call.decision == "allow" for call in self._open.values())

    def _is_forgotten(self, call_id: str) -> bool:
        return call_id in self._seen and not (
            call_id in self.by_id or call_id in self._routine or call_id in self._not_understood
        )

    def _get(self, call_id: str) -> Call:
        call = self.by_id.get(call_id)
        if call is None:
            call = self.by_id[call_id] = Call(call_id)
            call.has_result = call_id in self._early_results
            if routine := self._routine.pop(call_id, None):
                (call.at, call.type, call.name), call.permission = routine, "allow"
        self._open[call_id] = call
        return call

    def _tidy(self, call: Call) -> None:
        if call.is_denied:
            self.denied[call.id] = call
        else:
            self.denied.pop(call.id, None)
        if call.has_result or call.permission == "deny" or (call.decision and not call.is_custom):
            call.input = None

    @staticmethod
    def _is_closed(call: Call, ledger: Ledger) -> bool:
        if call.has_result or call.is_denied or ledger.calls_closed_at > max(call.at, call.listed_at):
            return True
        thread = ledger.threads.by_id.get(call.thread_id or "")
        if thread is None or not thread.is_child:
            return False
        # A child's result stays on its own thread: its next idle may be the only sign.
        return max(thread.idle_at, thread.ended_at) > max(call.at, call.listed_by_thread_at)

    @staticmethod
    def _was_interrupted(call: Call, ledger: Ledger) -> bool:
        return ledger.calls_interrupted_at(call.thread_id) > max(call.at, call.listed_at)


def _awaited(call: Call, ledger: Ledger, environment: str | None) -> str | None:
    """What an open call waits for, or None if the server sees to it."""
    if call.asks and call.decision is None:
        return "confirmation"
    if call.type == "agent.mcp_elicitation":
        return "elicitation"
    is_cross_posted = not ledger.threads.is_primary(call.thread_id)
    is_listed = call.listed_at > NEVER
    if call.is_custom:
        return "tool_result" if call.permission or is_listed or is_cross_posted else None
    if call.runs_in_sandbox and environment == "self_hosted":
        return "worker"
    if call.decision is not None:
        return None
    if call.runs_in_sandbox and environment is None and (is_listed or is_cross_posted):
        return "worker"
    return "tool_result" if is_listed else None
