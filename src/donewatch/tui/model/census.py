"""Every thread's status, grouped and counted. Only the threads that an event names are looked at again."""

from bisect import bisect_right, insort
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from donewatch.events.wire import Json, dig, stamp_seconds
from donewatch.state.accounts import NO_REPORT, Finishers, failure_of
from donewatch.state.ledger import Ledger
from donewatch.state.session import SessionState
from donewatch.state.situation import Situation
from donewatch.state.threads import Failure, Thread, Threads
from donewatch.verdict import Verdict

_THREAD_FIELDS = ("session_thread_id", "from_session_thread_id", "to_session_thread_id")


class Status(StrEnum):
    WORKING = "working"
    WAITING = "waiting"
    FINISHED = "finished"
    FAILED = "failed"
    STOPPED = "stopped"
    IDLE = "idle"


class Place(NamedTuple):
    kind: str
    """`primary`, `subagents`, `advisor`, `run` or `phase`."""
    run_id: str = ""
    phase_id: str = ""


class Group:
    def __init__(self) -> None:
        self.ids: list[str] = []
        self.counts: Counter[Status] = Counter()


class Census:
    def __init__(self) -> None:
        self.statuses: dict[str, Status] = {}
        self.failures: dict[str, Failure] = {}
        self.redone_by: dict[str, str] = {}
        """For a failed thread, the one that finished its task, as far as their own events have been read."""
        self.groups: dict[Place, Group] = {}
        self.run_counts: dict[str, Counter[Status]] = {}
        self.turns: dict[str, list[tuple[float, Status]]] = {}
        """When each thread began to work, to wait or to idle. The ledger keeps only the newest."""
        self._places: dict[str, Place] = {}
        self._stale: dict[str, None] = {}
        self._stale_runs: set[str] = set()
        self._waiting: set[str] = set()
        self._warned_of: set[str] = set()
        self._basis: tuple[Ledger, bool] | None = None

    def notice(self, events: Iterable[Json]) -> None:
        for event in events:
            for field in _THREAD_FIELDS:
                if isinstance(thread_id := event.get(field), str):
                    self._stale[thread_id] = None
            kind = str(event.get("type"))
            if kind.startswith("session.thread_status_"):
                self._notice_turn(kind, event)
            elif kind.startswith("workflow_run."):
                self._stale_runs.add(str(event.get("workflow_run_id")))

    def doubt(self, thread_ids: Iterable[str]) -> None:
        self._stale.update(dict.fromkeys(thread_ids))

    def update(self, state: SessionState, situation: Situation, verdict: Verdict | None) -> None:
        ledger = situation.ledger
        threads = ledger.threads
        if self._basis != (basis := (ledger, bool(situation.ending))):
            self._basis = basis
            self.statuses, self.failures, self.groups, self.run_counts, self._places = {}, {}, {}, {}, {}
            self._stale = dict.fromkeys(threads.by_id)
        primary_id = threads.primary.id if threads.primary else ""
        waiting = {wait.call.thread_id or primary_id for wait in situation.waits}
        warnings = verdict.warnings if verdict else ()
        warned_of = {str(warning.id) for warning in warnings if warning.kind == "thread_failed"}
        self.doubt((waiting ^ self._waiting) | (warned_of ^ self._warned_of))
        self._waiting, self._warned_of = waiting, warned_of
        for run_id in self._stale_runs & ledger.runs.keys():
            self.doubt(ledger.runs[run_id].thread_ids)
        for thread_id in self._stale:
            if thread := threads.by_id.get(thread_id):
                failure = failure_of(thread, state.accounts.get(thread_id))
                failure = failure or (NO_REPORT if thread_id in warned_of else None)
                self._file(thread_id, _place_of(thread), self._status_of(thread, situation, failure))
                if failure and self.statuses[thread_id] is Status.FAILED:
                    self.failures[thread_id] = failure
                else:
                    self.failures.pop(thread_id, None)
        self._stale, self._stale_runs = {}, set()
        self._find_redone(state)

    def successors(self, thread: Thread, threads: Threads, most: int) -> list[str]:
        """The first threads of its phase or kind that were created after it stopped."""
        ids = self.groups[self._places[thread.id]].ids
        start = bisect_right(ids, thread.stopped_at, key=lambda each: threads.by_id[each].created_at)
        return ids[start : start + most]

    def _find_redone(self, state: SessionState) -> None:
        by_id, failures = state.ledger.threads.by_id, self.failures
        read = (by_id[each] for each in state.accounts if each in by_id and each not in failures)
        finishers = Finishers((each for each in read if failures and not each.is_advisor), state.accounts)
        self.redone_by = {each: twin for each in failures if (twin := finishers.who_redid(by_id[each]))}

    def _notice_turn(self, kind: str, event: Json) -> None:
        if (time := stamp_seconds(event.get("processed_at"))) is None:
            return
        status = Status.IDLE if kind.endswith(("idle", "terminated")) else Status.WORKING
        if dig(event, "stop_reason", "type") == "requires_action":
            status = Status.WAITING
        turns = self.turns.setdefault(str(event.get("session_thread_id")), [])
        insort(turns, (time, status), key=lambda turn: turn[0])

    def _status_of(self, thread: Thread, situation: Situation, failure: Failure | None) -> Status:
        if thread.id in self._waiting:
            return Status.WAITING
        if failure:
            return Status.FAILED
        if situation.works(thread):
            return Status.STOPPED if situation.ending else Status.WORKING
        if thread.run and thread.run.result not in (None, "completed") and thread.stop_reason != "end_turn":
            return Status.STOPPED
        return Status.FINISHED if thread.is_child and thread.has_finished else Status.IDLE

    def _file(self, thread_id: str, place: Place, status: Status) -> None:
        old_place = self._places.get(thread_id)
        if old_place:
            self._count(old_place, self.statuses[thread_id], -1)
        if place != old_place:
            if old_place:
                self.groups[old_place].ids.remove(thread_id)
            if place not in self.groups:
                self.groups[place] = Group()
            self.groups[place].ids.append(thread_id)
            self._places[thread_id] = place
        self.statuses[thread_id] = status
        self._count(place, status, 1)

    def _count(self, place: Place, status: Status, change: int) -> None:
        self.groups[place].counts[status] += change
        if place.run_id:
            if place.run_id not in self.run_counts:
                self.run_counts[place.run_id] = Counter()
            self.run_counts[place.run_id][status] += change


def _place_of(thread: Thread) -> Place:
    if thread.run is None:
        return Place("advisor" if thread.is_advisor else "subagents" if thread.is_child else "primary")
    # No event names a thread's phase, so it is the newest that was open when the thread was created.
    open_phases = [
        (phase.started_at, phase.id)
        for phase in thread.run.phases.values()
        if 0 < phase.started_at < thread.created_at
        and (phase.is_active or thread.created_at < phase.ended_at)
    ]
    return Place("phase", thread.run.id, max(open_phases)[1]) if open_phases else Place("run", thread.run.id)
