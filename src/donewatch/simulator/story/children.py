"""Child threads and workflow runs."""

from typing import Any, Self

from donewatch.simulator.ledger import ADVISOR
from donewatch.simulator.story import moves
from donewatch.simulator.story.actor import Actor, describe_error
from donewatch.simulator.story.script import Script
from donewatch.simulator.wire import Json, text_blocks


class Thread(Actor):
    """A subagent, a run's thread or a consultation."""

    def __init__(self, script: Script, thread_id: str) -> None:
        super().__init__(script, thread_id)
        self.id = thread_id

    @classmethod
    def _create(cls, script: Script, name: str, agent: Json, run_id: str | None = None) -> Self:
        thread_id = script.new_id("sthr")
        fields = {"session_thread_id": thread_id, "agent_name": name}
        script.write(
            "session.thread_created", fields | ({"workflow_run_id": run_id} if run_id else {}), lane=thread_id
        )
        if agent:
            script.cue("thread", {"thread": thread_id, "fields": {"agent": agent}}, lane=thread_id)
        return cls(script, thread_id)

    @property
    def name(self) -> str:
        return self._script.ledger.threads[self.id].name

    @property
    def events(self) -> list[Json]:
        """The thread's own list."""
        return [beat.stamped() for beat in self._script.beats if beat.child == self.id]

    def assign(self, task: str) -> None:
        """Give it a task from the primary. That of a run's thread shows only on its own list."""
        script, content = self._script, text_blocks(task)
        if not self._in_run:
            fields = {"to_session_thread_id": self.id, "to_agent_name": self.name, "content": content}
            script.write("agent.thread_message_sent", fields, lane=self.id)
        fields = {"from_session_thread_id": script.ledger.primary, "content": content}
        moves.read(script, self.id, "agent.thread_message_received", fields)

    def report(self, text: str | None = "Done.", *, idle: bool = True, read: bool = True) -> str:
        """Send the primary a report, or advice; None is redacted. Unless `read`, it wakes nobody."""
        script = self._script
        content = [{"type": "redacted"}] if text is None else text_blocks(text)
        sent = {"to_session_thread_id": script.ledger.primary, "content": content}
        script.write("agent.thread_message_sent", sent, child=self.id)
        if idle and self.id in script.ledger.working:
            self.finish()
        return self._tell_primary(content, read)

    def idle(self, reason: str = "end_turn") -> None:
        moves.idle_thread(self._script, self.id, reason)

    def terminate(self) -> None:
        moves.terminate_thread(self._script, self.id)

    def finish(self, text: str | None = None) -> None:
        """Go idle with no report. A run's thread and a consultation also terminate."""
        if text is not None:
            self.say(text)
        self.idle()
        if self._in_run or self.name == ADVISOR:
            self.terminate()

    def fail(
        self,
        cause: str = "model_overloaded_error",
        message: str | None = None,
        *,
        silently: bool = False,
        read: bool = True,
        listed_as: str = "terminated",
        **extra: Any,
    ) -> None:
        """Run out of retries. The cause is only on the thread's own list.

        The session's list gets an idle and a termination for a run's thread or a consultation, a
        `[child … failed: …]` message for a subagent, and nothing if it fails `silently`. The thread
        list then says `listed_as`.
        """
        script = self._script
        self.error(cause, "exhausted", message, **extra)
        if not silently and (self._in_run or self.name == ADVISOR):
            self.idle("retries_exhausted")
            self.terminate()
        else:
            script.write("session.status_idle", moves.stop("retries_exhausted", []), child=self.id)
            if not silently:
                notice = f"[child {self.id} failed: {message or describe_error(cause)}]"
                self._tell_primary(text_blocks(notice), read)
        listed = {"thread": self.id, "fields": {"status": listed_as}, "failed": True}
        script.cue("thread", listed, lane=self.id)

    @property
    def _in_run(self) -> bool:
        return self._script.ledger.threads[self.id].run is not None

    def _tell_primary(self, content: list[Json], read: bool) -> str:
        fields = {"from_session_thread_id": self.id, "from_agent_name": self.name, "content": content}
        if read:
            return moves.read(self._script, None, "agent.thread_message_received", fields)
        return self._script.write("agent.thread_message_received", fields)


class Run:
    def __init__(self, script: Script, run_id: str, phase_ids: dict[str, str] | None = None) -> None:
        self.id = run_id
        self._script = script
        self._phase_ids = phase_ids or {}

    def phase(self, name: str) -> None:
        """End the open phase and start this one, declared or not."""
        self._end_phase()
        phase_id = self._phase_ids.get(name) or self._script.new_id("wrph")
        self._write("phase_started", workflow_run_phase_id=phase_id)

    def thread(
        self,
        prompt: str = "Do one part.",
        name: str = "worker",
        *,
        inline: bool = True,
        model: str | None = None,
    ) -> Thread:
        thread = Thread._create(self._script, name, describe_agent(inline, model), self.id)
        thread.assign(prompt)
        return thread

    def pause(self) -> None:
        self._write("status_idle")

    def resume(self) -> None:
        self._write("status_running")

    def end(self, result: str = "completed", *, error: str | None = None, message: str | None = None) -> None:
        """End as `completed` or `stopped`, or with an `error` such as `timeout_error`.

        Threads that are left terminate. The agent reads the result in its next step.
        """
        script = self._script
        outcome: Json = {"type": result}
        if error or result == "error":
            kind = error or "program_error"
            outcome = {"type": "error", "error": {"type": kind, "message": message or describe_error(kind)}}
            self._write("error", error=outcome["error"])
        for thread_id, thread in list(script.ledger.threads.items()):
            if thread.run == self.id and thread.status != "terminated":
                moves.terminate_thread(script, thread_id)
        self._end_phase()
        moves.close_request(script, None)
        self._write("status_ended", result=outcome)

    def _end_phase(self) -> None:
        if started := self._script.ledger.open_phases.get(self.id):
            phase_id = started["workflow_run_phase_id"]
            self._write("phase_ended", workflow_run_phase_id=phase_id, phase_started_id=started["id"])

    def _write(self, kind: str, **fields: object) -> None:
        self._script.write(f"workflow_run.{kind}", {"workflow_run_id": self.id, **fields})


def describe_agent(inline: bool, model: str | None) -> Json:
    return {"type": "inline" if inline else "agent"} | ({"model": {"id": model}} if model else {})
