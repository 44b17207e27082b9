"""Everything that the rules look at, at one moment, with the questions that they ask of it."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

from donewatch.state.calls import Wait
from donewatch.state.ledger import Fault, Ledger
from donewatch.state.position import NEVER, At, seconds
from donewatch.state.runs import Outcome, Run
from donewatch.state.threads import Thread
from donewatch.state.usage import Usage

_STATUS_LAG = 2.0  # By this much the session object's status can trail an idle.


class Criteria(NamedTuple):
    """The user's settings that a verdict depends on. A recording holds them."""

    grace: float = 60.0
    stall_timeout: float = 300.0
    fail_on: Sequence[str] = ()
    checks: Sequence[str] = ()
    """Checks that must have passed before `done` is said."""


class Damage(NamedTuple):
    """An event of a known type that cannot be read."""

    at: At
    id: str
    type: str
    flaw: str


class Ending(NamedTuple):
    how: str
    """`terminated`, `archived` or `deleted`."""
    time: float | None


class Situation(NamedTuple):
    ledger: Ledger
    criteria: Criteria
    quiet: float = inf
    """Seconds since the newest event, or since queued input was first seen."""
    now: float | None = None
    waits: Sequence[Wait] = ()
    queued: Sequence[str] = ()
    status: str | None = None
    """What the session object says, unless an event has outdated it."""
    ending: Ending | None = None
    usage: Usage = Usage()
    listed_as_stopped: Mapping[str, At] = frozendict()
    awaited_input: str | None = None
    """The `--after` event, while it has not been picked up."""
    damage: Sequence[Damage] = ()
    overlooks_wake_up: bool = False
    """Running events come before the input that caused them, so they are no part of the task before."""

    @property
    def in_grace(self) -> bool:
        return self.quiet < self.criteria.grace

    @property
    def is_silent(self) -> bool:
        return self.quiet >= self.criteria.stall_timeout

    @property
    def says_running(self) -> bool:
        return self.status in ("running", "rescheduling")

    @property
    def shows_work(self) -> bool:
        ledger = self.ledger
        began = ledger.idle.at or ledger.running_at or ledger.input_at or ledger.request_at or ledger.work_at
        return bool(
            began or ledger.runs or ledger.outcome or ledger.threads.by_id or self.queued or self.says_running
        )

    @property
    def woke_after_idle(self) -> bool:
        ledger, primary = self.ledger, self.ledger.threads.primary
        woke_at = max(ledger.running_at, primary.running_at if primary else NEVER)
        return woke_at > ledger.idle.at and not self.overlooks_wake_up

    @property
    def turn_is_open(self) -> bool:
        idle_at = self.ledger.idle.at
        return (
            not idle_at or max(self.ledger.input_at, self.ledger.request_at) > idle_at or self.woke_after_idle
        )

    @property
    def waits_on_unnamed_call(self) -> bool:
        idle = self.ledger.idle
        return idle.reason == "requires_action" and not idle.names_calls and idle.at == self.ledger.status_at

    @property
    def interrupt_stands(self) -> bool:
        return self.ledger.cut_short_at > self.ledger.input_at

    def works(self, thread: Thread) -> bool:
        return thread.works and not self.list_shows_stop(thread)

    def list_shows_stop(self, thread: Thread) -> bool:
        return thread.id in self.listed_as_stopped and self.listed_as_stopped[thread.id] >= thread.began_at

    @property
    def working_children(self) -> list[Thread]:
        """With them, those that stopped for an answer after the idle and will go on once they have it."""
        threads, idle_at = self.ledger.threads, self.ledger.idle.at
        working = [thread for thread in threads.working.values() if not self.list_shows_stop(thread)]
        resuming = [thread for thread in threads.awaiting_answers.values() if thread.idle_at > idle_at]
        primary = threads.primary
        return [thread for thread in working + resuming if thread is not primary]

    @property
    def active_runs(self) -> list[Run]:
        return [run for run in self.ledger.open_runs.values() if run.status != "paused"]

    @property
    def ending_cut_a_run(self) -> bool:
        """An archive ends open runs, which hides that one of them was at work just before."""
        time = (self.ending and self.ending.time) or inf
        runs = self.ledger.ended_runs.values()
        return any(seconds(run.ended_at) >= time and run.paused_at <= run.running_at for run in runs)

    @property
    def ran_until_deleted(self) -> bool:
        """A deletion takes the history with it, so the session object's last word stands."""
        is_deleted = self.ending is not None and self.ending.how == "deleted"
        return is_deleted and self.says_running and self.quiet > _STATUS_LAG

    @property
    def subagents(self) -> list[Thread]:
        return [thread for thread in self.ledger.threads.delegates.values() if thread.is_subagent]

    @property
    def unread_runs(self) -> list[Run]:
        return [run for run in self.ledger.ended_runs.values() if run.ended_at > self.ledger.request_at]

    @property
    def unread_reports(self) -> list[Thread]:
        read_to = self.ledger.request_at
        return [child for child in self.subagents if child.reported_at > max(child.tasked_at, read_to)]

    @property
    def owed_reports(self) -> list[Thread]:
        """An interrupted child owes none."""
        excused_to = max(self.ledger.cut_short_at, self.ledger.task_at)
        return [
            child
            for child in self.subagents
            if child.tasked_at > max(child.reported_at, child.interrupted_at, excused_to)
        ]

    @property
    def late_stoppers(self) -> list[Thread]:
        return [child for child in self.subagents if child.stopped_at > self.ledger.idle.at]

    @property
    def open_outcome(self) -> Outcome | None:
        outcome = self.ledger.outcome
        if outcome and not (outcome.is_final and outcome.graded_at < self.ledger.idle.at):
            return outcome
        return None

    @property
    def lost_runs(self) -> list[Run]:
        """The current task's runs that did not complete and were not made good."""
        runs = self.ledger.ended_runs.values()
        lost = [run for run in runs if run.result != "completed" and not run.is_made_good_by(runs)]
        return sorted(lost, key=lambda run: run.ended_at)

    @property
    def primary_fault(self) -> str | None:
        """Where threads stop for different reasons, the session's idle need not give the primary's."""
        ledger, primary = self.ledger, self.ledger.threads.primary
        if primary and primary.stop_reason in ("refusal", "retries_exhausted"):
            moved_on_at = max(ledger.input_at, ledger.request_at, ledger.work_at, primary.running_at)
            return primary.stop_reason if primary.idle_at > moved_on_at else None
        return None

    @property
    def fatal_error(self) -> Fault | None:
        """The newest error that lost a turn, unless the agent has worked since."""
        work_at = self.ledger.work_at
        fatal = (
            error
            for error in self.ledger.errors
            if error.retry in ("exhausted", "terminal") and error.at > work_at
        )
        return max(fatal, default=None)
