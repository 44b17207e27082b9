"""Threads: which is the primary, which children work, and which owe a report."""

from typing import NamedTuple

from donewatch.events.wire import ADVISOR
from donewatch.state.position import NEVER, At
from donewatch.state.runs import Run
from donewatch.verdict import Caveat

NO_FAULT = ("end_turn", "requires_action", "budget_reached")


class Failure(NamedTuple):
    cause: str
    """The error's type, or failing that the stop reason."""
    message: str = ""

    def __str__(self) -> str:
        return f"{self.cause}: {self.message}" if self.message else self.cause


class Thread:
    """Each `_at` is the newest event of its kind, so the order of arrival does not matter."""

    name: str | None = None
    run: Run | None = None
    is_child = False
    created_at = NEVER
    first_status_at = NEVER
    running_at = NEVER
    idle_at = NEVER
    stop_reason: str | None = None
    terminated_at = NEVER
    tasked_at = NEVER
    reported_at = NEVER
    interrupted_at = NEVER
    failed_at = NEVER
    failure: Failure | None = None
    filed_failure: object = None
    """What its warning was last built from."""

    def __init__(self, thread_id: str) -> None:
        self.id = thread_id

    @property
    def label(self) -> str:
        return f"{self.name} ({self.id})" if self.name else self.id

    @property
    def is_advisor(self) -> bool:
        return self.name == ADVISOR

    @property
    def is_subagent(self) -> bool:
        return self.is_child and self.run is None and not self.is_advisor

    @property
    def born_at(self) -> At:
        return self.created_at or self.first_status_at

    @property
    def began_at(self) -> At:
        return self.running_at or self.created_at

    @property
    def ended_at(self) -> At:
        """The newest sign that it is through. A real failed child gets no idle, only a message."""
        return max(self.terminated_at, self.failed_at, self.run.ended_at if self.run else NEVER)

    @property
    def works(self) -> bool:
        return self.began_at > max(self.idle_at, self.ended_at)

    @property
    def stopped_at(self) -> At:
        """When it last stopped working. Archiving a thread that already idles is no new stop."""
        return self.idle_at if self.idle_at > self.began_at else self.ended_at

    def idles_on(self, reason: str) -> bool:
        return self.stop_reason == reason and self.idle_at > max(self.began_at, self.ended_at)

    @property
    def has_failed(self) -> bool:
        recovered = self.stop_reason == "end_turn" and self.idle_at > self.running_at > self.failed_at
        return self.failed_at > NEVER and not recovered

    @property
    def has_finished(self) -> bool:
        """Whether it has stopped with nothing more to do, as far as the session's stream shows."""
        return not self.works and (self.ended_at > self.began_at or self.idles_on("end_turn"))

    def idle(self, at: At, reason: str) -> None:
        if at > self.idle_at:
            self.idle_at, self.stop_reason = at, reason
        if reason not in NO_FAULT:
            self.fail(at, Failure(reason))

    def fail(self, at: At, failure: Failure) -> None:
        if at > self.failed_at:
            self.failed_at, self.failure = at, failure


class Threads:
    """All threads by id, with the small sets that a verdict needs kept up to date."""

    def __init__(self) -> None:
        self.by_id: dict[str, Thread] = {}
        self.working: dict[str, Thread] = {}
        self.awaiting_answers: dict[str, Thread] = {}
        self.failed: dict[str, Thread] = {}
        self.delegates: dict[str, Thread] = {}
        """Subagents and advisors that the current task has heard of."""
        self._unclaimed: dict[str, Thread] = {}
        self.failure_warnings: list[Caveat] | None = None
        """Kept from one verdict to the next, as there can be hundreds. None once they are out of date."""

    def get(self, thread_id: str, name: str | None = None) -> Thread:
        thread = self.by_id.get(thread_id)
        if thread is None:
            thread = self.by_id[thread_id] = Thread(thread_id)
        if name and not thread.name:
            thread.name = name
            thread.is_child |= thread.is_advisor
        return thread

    def file(self, thread: Thread) -> None:
        """Put a thread that has changed into the sets where it now belongs."""
        failure = (thread.failed_at, thread.born_at, thread.name) if thread.has_failed else None
        if failure != thread.filed_failure or not thread.is_child or thread.id in self._unclaimed:
            thread.filed_failure, self.failure_warnings = failure, None
        for group, belongs in (
            (self.working, thread.works),
            (self.awaiting_answers, thread.idles_on("requires_action")),
            (self.failed, failure),
            (self.delegates, thread.is_child and thread.run is None),
            (self._unclaimed, thread.first_status_at and not thread.is_child),
        ):
            if belongs:
                group[thread.id] = thread
            elif group:
                group.pop(thread.id, None)

    def begin_task(self) -> None:
        self.failure_warnings = None
        self.failed.clear()
        self.delegates.clear()

    @property
    def primary(self) -> Thread | None:
        """The first thread with a status that nothing shows to be a child."""
        return min(self._unclaimed.values(), key=lambda thread: thread.first_status_at, default=None)

    def is_primary(self, thread_id: str | None) -> bool:
        if thread_id is None:
            return True
        if primary := self.primary:
            return primary.id == thread_id
        return not (thread_id in self.by_id and self.by_id[thread_id].is_child)
