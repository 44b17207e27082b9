"""The builder that users hold."""

from collections.abc import Iterable
from copy import copy
from datetime import datetime
from os import PathLike
from pathlib import Path
from random import Random
from typing import Any, Literal, Self

from donewatch.simulator.ledger import ADVISOR, Ledger, ThreadState
from donewatch.simulator.objects import default_agent, session_object, thread_object
from donewatch.simulator.story import moves, records, stops
from donewatch.simulator.story.actor import Actor
from donewatch.simulator.story.children import Run, Thread, describe_agent
from donewatch.simulator.story.script import Script
from donewatch.simulator.wire import (
    SECOND,
    Json,
    budget_limit,
    encode,
    format_stamp,
    make_id,
    parse_stamp,
    text_blocks,
    to_cents,
)

DEFAULT_SESSION_ID = "sesn_01SimulatedSessionStory1"


class Story(Actor):
    """What one session does, step by step. The same steps always give the same ids and stamps.

    `agent` and `fields` override parts of the session's agent and of the session object. Unless `priced`,
    usage has no list cost.
    """

    def __init__(
        self,
        session_id: str = DEFAULT_SESSION_ID,
        *,
        title: str | None = None,
        budget_usd: float | None = None,
        environment: Literal["cloud", "self_hosted"] = "cloud",
        agent: Json | None = None,
        metadata: dict[str, str] | None = None,
        async_tools: bool = False,
        start: str | datetime = "2027-01-04T09:00:00Z",
        priced: bool = True,
        **fields: Any,
    ) -> None:
        random, started = Random(f"settings of {session_id}"), parse_stamp(start)
        self.session_id = session_id
        self._settings: Json = {
            "id": session_id,
            "type": "session",
            "title": title,
            "agent": default_agent(make_id("agent", random)) | (agent or {}),
            "environment_id": make_id("env", Random(environment)),
            "async_tools": {"type": "enabled" if async_tools else "disabled"},
            "metadata": metadata or {},
            "resources": [],
            "vault_ids": [],
        } | fields
        primary = make_id("sthr", random)
        self._opening = Ledger(
            primary,
            self_hosted=environment == "self_hosted",
            budget=None if budget_usd is None else to_cents(budget_usd),
            cents=0 if priced else None,
            threads={primary: ThreadState(self._settings["agent"]["name"], started, started)},
        )
        self._recorded = False
        super().__init__(Script(self._opening.fork(), started, session_id), None)

    @classmethod
    def from_records(cls, lines: Iterable[Json], session_id: str | None = None) -> Self:
        """A story that plays a recording, or any list of events. What is missing is derived or made up."""
        recording = records.Recording(lines)
        story = cls(
            session_id or recording.session_id or DEFAULT_SESSION_ID,
            environment=recording.environment,
            agent=recording.agent,
        )
        story._settings |= recording.settings
        story._opening = recording.opening(story._opening)
        story._script = recording.script(story._opening.fork(), story._script.start)
        story._recorded = True
        return story

    def _continued(self, ledger: Ledger, start: int, seed: str) -> Self:
        """An empty story that goes on from a live session's state."""
        story = copy(self)
        story._script = Script(ledger.fork(), start, seed)
        return story

    @property
    def events(self) -> list[Json]:
        """The session's own events so far. Queued input is in it unstamped, and again once picked up."""
        return [beat.stamped() for beat in self._script.beats if beat.on_session_list]

    @property
    def session(self) -> Json:
        """The session object as it is now."""
        return session_object(self._settings, self._script.ledger, self._script.start, self._script.time)

    @property
    def threads(self) -> list[Json]:
        """The thread list as it is now, the primary first."""
        ledger = self._script.ledger
        return [thread_object(self._settings, ledger, each, self._script.time) for each in ledger.threads]

    @property
    def now(self) -> datetime:
        return datetime.fromisoformat(format_stamp(self._script.time + self._script.pause))

    @property
    def primary_id(self) -> str:
        return self._script.ledger.primary

    @property
    def open_runs(self) -> list[Run]:
        return [Run(self._script, run_id) for run_id in self._script.ledger.open_runs]

    @property
    def children(self) -> list[Thread]:
        return [Thread(self._script, each) for each in self._script.ledger.threads if each != self.primary_id]

    def records(self) -> list[Json]:
        """The lines of a recording of it."""
        return list(records.write(self._script, self._opening, self.session, self.threads))

    def save(self, path: str | PathLike[str]) -> Path:
        Path(path).write_bytes(b"".join(encode(line) + b"\n" for line in self.records()))
        return Path(path)

    def wait(self, seconds: float) -> None:
        self._script.pause += round(seconds * SECOND)

    def connection(self, state: Literal["live", "reconnecting", "polling"]) -> None:
        """A note, for the recording only, on the recorder's connection."""
        self._script.cue("connection", {"state": state})

    def user(self, text: str = "Do the work.") -> str:
        """A message that the agent picks up at once."""
        return moves.read(self._script, None, "user.message", {"content": text_blocks(text)})

    def queue(self, text: str) -> str:
        """A message that is accepted but not yet picked up."""
        return self.event("user.message", content=text_blocks(text), processed_at=None)

    def pick_up(self) -> None:
        """The agent reads all queued input."""
        for event in list(self._script.ledger.queued.values()):
            moves.read(self._script, None, event["type"], event)

    def end_turn(self, reason: str = "end_turn", **stop_details: str) -> None:
        """The primary goes idle. So does the session, unless a child or a run is at work."""
        script = self._script
        details = {"stop_details": {"type": reason, **stop_details}} if stop_details else None
        moves.wake(script, None)
        moves.idle_thread(script, None, reason, details)
        if not script.ledger.busy:
            blocked = reason == "end_turn" and script.ledger.calls
            moves.idle_session(script, "requires_action" if blocked else reason, details)

    def idle(self, reason: str = "end_turn") -> None:
        """The session goes idle, whatever its threads are doing."""
        moves.close_request(self._script, None)
        moves.idle_session(self._script, reason)

    def turn(self, text: str = "Do the work.", reply: str = "Done.") -> str:
        """A whole plain turn. Returns the id of the user's message."""
        message_id = self.user(text)
        self.say(reply)
        self.end_turn()
        return message_id

    def fail(self, cause: str = "model_overloaded_error", message: str | None = None, **extra: Any) -> None:
        """Lose the turn. As in real traffic, the session idles with no thread idle and no usage."""
        self.error(cause, "exhausted", message, **extra)
        self._script.write("session.status_idle", moves.stop("retries_exhausted", []))

    def terminate(self, cause: str | None = None, message: str | None = None) -> None:
        if cause:
            self.error(cause, "terminal", message)
        self._script.write("session.status_terminated")

    def delegate(
        self,
        task: str = "Do one part.",
        name: str = "helper",
        *,
        inline: bool = False,
        model: str | None = None,
    ) -> Thread:
        self._decide()
        thread = Thread._create(self._script, name, describe_agent(inline, model))
        thread.assign(task)
        return thread

    def consult(self) -> Thread:
        """Start a consultation. The advice is the thread's `report`."""
        self._decide()
        thread = Thread._create(self._script, ADVISOR, {})
        moves.wake(self._script, thread.id)
        return thread

    def start_run(self, name: str = "Run", phases: Iterable[str] = (), description: str | None = None) -> Run:
        self._decide()
        script = self._script
        run_id, phase_ids = script.new_id("wrun"), {phase: script.new_id("wrph") for phase in phases}
        declared = [{"id": phase_id, "name": phase} for phase, phase_id in phase_ids.items()]
        fields = {"workflow_run_id": run_id, "name": name, "description": description, "phases": declared}
        script.write("workflow_run.created", fields)
        run = Run(script, run_id, phase_ids)
        run.resume()
        return run

    def define_outcome(
        self, description: str, rubric: str = "It is complete.", max_iterations: int = 3
    ) -> str:
        fields = {
            "outcome_id": self._script.new_id("outc"),
            "description": description,
            "rubric": {"type": "text", "content": rubric},
            "max_iterations": max_iterations,
        }
        return moves.read(self._script, None, "user.define_outcome", fields)

    def grade(self, result: str = "satisfied", explanation: str = "Graded against the rubric.") -> None:
        """One round of grading of the active outcome."""
        script = self._script
        if (outcome := script.ledger.active_outcome) is None:
            raise ValueError("there is no outcome to grade; call define_outcome() first")
        moves.close_request(script, None)
        fields = {key: outcome[key] for key in ("outcome_id", "iteration")}
        start_id = script.write("span.outcome_evaluation_start", fields)
        script.write("span.outcome_evaluation_ongoing", fields, gap=SECOND)
        moves.end_outcome(script, outcome, result, explanation, start_id)

    def interrupt(self, thread: Thread | None = None, *, pause_runs: bool = True) -> str:
        event_id = self._script.new_id()
        target = {"session_thread_id": thread.id} if thread else {}
        stops.interrupt(self._script, {"id": event_id, **target}, pause_runs=pause_runs)
        return event_id

    def reach_budget(self) -> None:
        """The cost rises to the cap, and every thread and run pauses."""
        stops.reach_budget(self._script)

    def raise_budget(self, usd: float | None, *, restart: bool = True) -> None:
        """Raise the cap, or with None remove it. Paused work goes on shortly after, if `restart`."""
        budget = budget_limit(None if usd is None else to_cents(usd))
        with self._script.standing_in_for(stops.budget_raise(self._script)):
            stops.change_budget(self._script, {"budget": budget}, restart=restart)

    def hold_at_budget(self) -> None:
        """Reach the budget, and when played stay there until a client really raises it.

        In `events` and in a recording, the cap is doubled.
        """
        self.reach_budget()
        self._script.cue("hold", {"replies": [stops.budget_raise(self._script)]})
        self.raise_budget(2 * (self._script.ledger.budget or 100) / 100)

    def _decide(self) -> None:
        """Starting a child or a run has no call event, but it does take a model request."""
        script = self._script
        # Children started in a row come from one request, so a hold on one does not delay the next.
        if script.ledger.primary not in script.ledger.working:
            moves.open_request(script, None)
        moves.close_request(script, None)
