"""The steps that any thread can take, the primary or a child."""

from mimetypes import guess_file_type
from typing import Any, Literal

from donewatch.simulator.ledger import CALL_ID_KEYS, CONFIRMATION, Call
from donewatch.simulator.story import moves
from donewatch.simulator.story.script import Script
from donewatch.simulator.wire import SECOND, Json, parse_stamp, text_blocks, to_cents

PRIMARY_MODEL_TIME = SECOND * 3 // 4
EVALUATIONS: dict[str, Json] = {
    "allow": {"type": "always_allow"},
    "ask": {"type": "always_ask"},
    "deny": {"type": "auto", "evaluated_permission": {"type": "deny", "reason_code": "high_risk"}},
}


class Actor:
    """Each step wakes the session and the thread if need be, and returns the id of its main event."""

    def __init__(self, script: Script, child: str | None) -> None:
        self._script = script
        self._child = child

    def event(self, type: str, **fields: Any) -> str:
        """Any event, on this thread's own list. `id` and `processed_at` are filled in unless given."""
        script = self._script
        match fields.get("processed_at", ...):
            case None:
                del fields["processed_at"]
                event = {"id": script.new_id(), "type": type, **fields}
                script.write_queued(event)
                return str(event["id"])
            case str(time) if (stamp := readable_stamp(time)) is not None:
                del fields["processed_at"]
                script.pause = 0
                gap = max(0, stamp - script.time)
                return script.write(type, fields, gap=gap, child=self._child, age=script.time + gap - stamp)
        return script.write(type, fields, child=self._child)

    def think(self) -> str:
        return self._from_model("agent.thinking", {})

    def say(self, text: str) -> str:
        event_id = self._from_model("agent.message", {"content": text_blocks(text)})
        moves.close_request(self._script, self._child)
        return event_id

    def tool(
        self,
        name: str = "bash",
        input: Json | None = None,
        result: str = "ok",
        *,
        server: str | None = None,
        is_error: bool = False,
        denied: bool = False,
    ) -> str:
        """A call that the server runs, or denies, by itself. `server` names an MCP server."""
        kind, fields = _call_event(name, input, "deny" if denied else "allow", server)
        call_id = self._from_model(kind, fields)
        moves.close_request(self._script, self._child)
        call = Call(kind, self._child, ())
        moves.server_result(self._script, call_id, call, result, is_error=is_error or denied)
        return call_id

    def ask(self, name: str = "bash", input: Json | None = None, *, server: str | None = None) -> str:
        """A call that waits for a confirmation."""
        return self._waiting_call(*_call_event(name, input, "ask", server))

    def custom_tool(self, name: str, input: Json | None = None, *, ask: bool = False) -> str:
        """A call that waits for the client's result, and with `ask` for a confirmation first."""
        _, fields = _call_event(name, input, "ask" if ask else "allow")
        return self._waiting_call("agent.custom_tool_use", fields)

    def worker_tool(self, name: str = "bash", input: Json | None = None) -> str:
        """A call that waits for a self-hosted worker."""
        if not self._script.ledger.self_hosted:
            raise ValueError('a worker\'s call needs Story(environment="self_hosted")')
        return self._waiting_call(*_call_event(name, input, "allow"))

    def block(self) -> None:
        """Go idle on the waiting calls. The session does too, if nothing else is at work."""
        moves.idle_thread(self._script, self._child, "requires_action")
        if not self._script.ledger.busy:
            moves.idle_session(self._script, "requires_action", lane=self._child)

    def confirm(
        self,
        call_id: str,
        result: Literal["allow", "deny"] = "allow",
        message: str | None = None,
        *,
        cross_post: bool = True,
    ) -> str:
        """Without `cross_post`, the answer to a child's call stays on the child's own list."""
        fields = {"result": result} | ({"deny_message": message} if message else {})
        return self._answer(call_id, CONFIRMATION, fields, cross_post)

    def result(
        self, call_id: str, text: str = "ok", *, is_error: bool = False, cross_post: bool = True
    ) -> str:
        """The client's or the worker's result."""
        fields = {"content": text_blocks(text), "is_error": is_error}
        return self._answer(call_id, self._waiting(call_id).awaits[-1], fields, cross_post)

    def hold(self, *, idle: bool = True) -> None:
        """Block, and when played stay here until a client has really answered this thread's calls.

        Other children go on meanwhile. In `events` and in a recording, every call is allowed and answered.
        """
        ledger = self._script.ledger
        if idle and (self._child or ledger.primary) in ledger.working:
            self.block()
        moves.close_request(self._script, self._child)
        replies = [
            (each, kind) for each in ledger.calls_of(self._child) for kind in ledger.calls[each].awaits
        ]
        self._script.cue("hold", {"replies": replies}, lane=self._child)
        for call_id, kind in replies:
            if kind == CONFIRMATION:
                self.confirm(call_id)
            else:
                self.result(call_id)

    def error(
        self,
        type: str = "model_overloaded_error",
        retry: Literal["retrying", "exhausted", "terminal"] = "retrying",
        message: str | None = None,
        **extra: Any,
    ) -> str:
        """A `session.error` alone. `extra` holds fields such as `mcp_server_name`."""
        moves.close_request(self._script, self._child, is_error=True)
        error = {"type": type, "message": message or describe_error(type), "retry_status": {"type": retry}}
        return self._script.write("session.error", {"error": error | extra}, child=self._child)

    def spend(self, usd: float) -> None:
        """Add to the cost. It shows in the objects at once, and in events only at the next idle."""
        thread_id = self._child or self._script.ledger.primary
        self._script.cue("spend", {"cents": to_cents(usd), "thread": thread_id}, lane=self._child)

    def output(
        self, filename: str, content: str | bytes = "{}\n", *, listed_after: float = 0, **fields: Any
    ) -> str:
        """An output file under any name, however hostile. `fields` override those of the file object."""
        data = content.encode() if isinstance(content, str) else content
        file_id = self._script.new_id("file")
        file = {
            "id": file_id,
            "type": "file",
            "filename": filename,
            "size_bytes": len(data),
            "mime_type": guess_file_type(filename)[0] or "application/octet-stream",
            "downloadable": True,
        } | fields
        self._script.cue("output", {"file": file, "content": data, "delay": listed_after}, lane=self._child)
        return str(file["id"])

    def _from_model(self, kind: str, fields: Json) -> str:
        moves.open_request(self._script, self._child)
        # Children work side by side on one timeline, so only `wait` lets their time pass.
        gap = None if self._child else PRIMARY_MODEL_TIME
        return self._script.write(kind, fields, gap=gap, child=self._child)

    def _waiting_call(self, kind: str, fields: Json) -> str:
        call_id = self._from_model(kind, fields)
        if self._child:
            cross_posted = fields | {"id": call_id, "session_thread_id": self._child}
            self._script.write(kind, cross_posted, gap=0, lane=self._child)
        return call_id

    def _waiting(self, call_id: str) -> Call:
        if (call := self._script.ledger.calls.get(call_id)) is None:
            raise ValueError(f"{call_id} is not a waiting call; write a late answer with event()")
        return call

    def _answer(self, call_id: str, kind: str, fields: Json, cross_post: bool) -> str:
        call, event_id = self._waiting(call_id), self._script.new_id()
        moves.close_request(self._script, call.child)
        with self._script.standing_in_for((call_id, kind), call.child):
            event = {"id": event_id, "type": kind, CALL_ID_KEYS[kind]: call_id, **fields}
            moves.answer(self._script, event, cross_post=cross_post)
        return event_id


def _call_event(
    name: str, input: Json | None, permission: str, server: str | None = None
) -> tuple[str, Json]:
    fields = {
        "name": name,
        "input": input or {},
        "evaluated_permission": permission,
        "evaluation": EVALUATIONS[permission],
    }
    if server:
        return "agent.mcp_tool_use", fields | {"mcp_server_name": server}
    return "agent.tool_use", fields


def describe_error(kind: str) -> str:
    return kind.removesuffix("_error").replace("_", " ").capitalize() + "."


def readable_stamp(time: object) -> int | None:
    try:
        return parse_stamp(time) if isinstance(time, str) else None
    except ValueError:
        return None
