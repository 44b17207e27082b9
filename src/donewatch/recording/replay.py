"""The verdict of a recording, at its end or at any moment of it."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import batched
from math import inf
from typing import NamedTuple

from donewatch.errors import RecordingError
from donewatch.events.wire import Json, budget_cents, stamp_seconds
from donewatch.state import rules
from donewatch.state.rules import Decision
from donewatch.state.session import SessionState, is_note
from donewatch.verdict import Verdict


class Replayed(NamedTuple):
    state: SessionState
    time: float
    """When it is judged."""
    is_confirmed: bool

    def verdict(self) -> Verdict:
        return self.state.verdict(self.time, is_confirmed=self.is_confirmed)


def replayed(records: Iterable[Json]) -> Replayed:
    """Ours is judged when it ended, or if cut short at its last stamp; any other with every grace run out."""
    state = SessionState()
    last: Json = {}
    try:
        for batch in batched(records, 1000, strict=False):
            state.apply(batch)
            last = batch[-1]
    except (KeyError, ValueError) as error:
        raise RecordingError(f"a donewatch line of the recording is damaged: {error!r}") from None
    if last.get("type") == "donewatch.end":
        return Replayed(state, stamp_seconds(last["at"]) or inf, last.get("confirmed") is not False)
    return Replayed(state, state.newest_time if state.is_recording else inf, True)


class Change(NamedTuple):
    time: float
    events: int
    """How many of the timeline's events had happened."""
    decision: Decision


class Timeline:
    """A recording's events in the order of their stamps.

    What the session object and the thread list said is true only of the time when they were read,
    so they count for the end alone.
    """

    def __init__(self, records: Iterable[Json]) -> None:
        self.records = list(records)
        self.end = replayed(self.records)
        stamped = [
            (time, record)
            for record in self.records
            if not is_note(record) and (time := stamp_seconds(record.get("processed_at")))
        ]
        stamped.sort(key=lambda pair: pair[0])
        self.times = [time for time, _ in stamped]
        self.events = [event for _, event in stamped]

    def beginning(self) -> SessionState:
        """The state before the first event. Feed it `events` with `history.add`."""
        end = self.end.state
        state = SessionState(end.session_id, end.criteria)
        state.environment = end.environment
        if end.session and not end.ledger.budget_updated_at:
            state.history.usage.capped(0, budget_cents(end.session))
        return state

    def at(self, time: float) -> Verdict:
        count = bisect_right(self.times, time)
        if count == len(self.times) and time >= self.end.time:
            return self.end.verdict()
        state = self.beginning()
        state.history.add(self.events[:count])
        return state.verdict(time)

    def changes(self) -> Iterator[Change]:
        """Each change of state, of reason or in a run, those that a grace running out brings included."""
        state, shown, shown_runs = self.beginning(), None, None
        grace, total = state.criteria.grace, len(self.times)
        for count, (time, event) in enumerate(zip(self.times, self.events, strict=True), 1):
            state.history.add((event,))
            following = self.times[count] if count < total else self.end.time
            for moment in (time, time + grace + 1e-6) if time + grace < following else (time,):
                decision = rules.decide(state.situation(moment))
                open_runs = state.ledger.open_runs.values()
                runs = [(run.id, run.status == "paused", run.current_phase) for run in open_runs]
                if (decision[:2], runs) != (shown, shown_runs):
                    shown, shown_runs = decision[:2], runs
                    yield Change(moment, count, decision)
        last = self.end.verdict()
        if (last.state, last.reason) != shown:
            time = self.end.time if self.end.time < inf else self.end.state.newest_time
            yield Change(time, total, Decision(last.state, last.reason, last.summary))
