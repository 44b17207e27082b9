"""A recording, played, paused and sought."""

import asyncio
import time
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import NamedTuple

from donewatch.events.wire import Json, cost_cents, stamp_seconds
from donewatch.recording.replay import Timeline
from donewatch.state.session import NOTE
from donewatch.tasks import call_user_code, together
from donewatch.tui.model.subject import Signals, Subject
from donewatch.verdict import Verdict

_FRAME = 0.1
_EVENTS_AT_ONCE = 500
_FAR = 5000
"""After a seek over more events, the old verdict is not shown beside the new position."""
_SLOWEST, _FASTEST = 0.25, 4096.0


class Moment(NamedTuple):
    """Events can share a stamp, so a time alone does not say how many have happened."""

    time: float
    events: int


class Playback(Subject):
    reads_are_free = True

    def __init__(self, timeline: Timeline, speed: float, signals: Signals) -> None:
        self._timeline = timeline
        # Judged before the search for changes begins, so that its thread finds that state complete.
        self._last_verdict = timeline.end.verdict()
        self.speed = speed
        self.is_paused = False
        times, end = timeline.times, timeline.end
        last = times[-1] if times else 0.0
        self.start = Moment(times[0] if times else 0.0, min(1, len(times)))
        # Any file but our own is judged with every grace run out, which takes no time to show.
        self.end = Moment(max(last, end.time) if end.time < inf else last, len(times))
        self.moment = self.start
        self._shown = Moment(-inf, 0)
        self._moved = asyncio.Event()
        self._changes: list[Moment] = []
        """The changes of verdict found so far. Infinity closes the list."""
        self._costs_read = 0
        self._costs, self._thread_events = _read_notes(timeline.records)
        super().__init__(timeline.beginning(), signals)

    @property
    def session(self) -> Json | None:
        return self._timeline.end.state.session

    @property
    def connection(self) -> str:
        return "end" if self.moment == self.end else "paused" if self.is_paused else "replay"

    def now(self) -> float:
        return self.moment.time

    def parting_verdict(self) -> Verdict:
        return self._last_verdict

    def toggle_pause(self) -> None:
        self.is_paused = not self.is_paused and self.moment != self.end
        self.go_to(self.start if self.moment == self.end else self.moment)

    def scale_speed(self, factor: float) -> None:
        self.speed = min(max(self.speed * factor, _SLOWEST), _FASTEST)
        self.signals.changed.set()

    def go_to(self, moment: Moment) -> None:
        self.moment = min(max(moment, self.start), self.end)
        self._moved.set()

    def seek(self, share: float) -> None:
        self.go_to(self._after((self.end.time - self.start.time) * share))

    def step(self, events: int) -> None:
        self.is_paused = True
        count = max(self.moment.events + events, 1)
        self.go_to(self.end if count > self.end.events else Moment(self._timeline.times[count - 1], count))

    async def jump(self, forward: bool) -> None:
        """To the next or the previous change of verdict."""
        self.is_paused = True
        while not (self._changes and self._changes[-1] > self.moment):
            await asyncio.sleep(_FRAME / 5)
        if forward:
            self.go_to(next(each for each in self._changes if each > self.moment))
        else:
            self.go_to(max((each for each in self._changes if each < self.moment), default=self.start))

    async def run(self) -> None:
        await together(self._play(), call_user_code(self._find_changes, self._timeline))

    def _find_changes(self, timeline: Timeline) -> None:
        """In a thread: it judges after every event, which on a long recording would freeze the screen."""
        for change in timeline.changes():
            self._changes.append(Moment(change.time, change.events))
        self._changes.append(Moment(inf, 0))

    async def _play(self) -> None:
        while True:
            self._moved.clear()
            await self._catch_up()
            is_playing, since = self.connection == "replay", time.monotonic()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._moved.wait(), _FRAME if is_playing else None)
            if is_playing and self.connection == "replay" and self.moment == self._shown:
                self.go_to(self._after((time.monotonic() - since) * self.speed))

    def _after(self, seconds: float) -> Moment:
        target = self.moment.time + seconds
        return Moment(target, bisect_right(self._timeline.times, target))

    async def _catch_up(self) -> None:
        timeline = self._timeline
        while True:
            if self.moment < self._shown:
                self._start_over(timeline.beginning())
                self.verdict, self._shown, self._costs_read = None, Moment(-inf, 0), 0
            done = self._shown.events
            if self.moment.events - done > _FAR:
                self.verdict = None
            events = timeline.events[done : min(self.moment.events, done + _EVENTS_AT_ONCE)]
            self.state.history.add(events)
            self._take(events)
            if done + len(events) == self.moment.events:
                break
            self._shown = Moment(timeline.times[done + len(events) - 1], done + len(events))
            await asyncio.sleep(0)
        self._shown = self.moment
        while self._costs_read < len(self._costs) and self._costs[self._costs_read][0] <= self.moment.time:
            self.meter.read(*self._costs[self._costs_read])
            self._costs_read += 1
        if self.moment == self.end:
            self.state, self._counted_at = timeline.end.state, None
            self.meter.read(self.end.time, self.state.history.usage.cost)
        self._judge(self._last_verdict if self.moment == self.end else self.state.verdict(self.now()))

    def _own_events(self, thread_id: str) -> list[Json]:
        events = self._thread_events.get(thread_id, {}).values()
        return [event for event in events if (stamp_seconds(event.get("processed_at")) or 0) <= self.now()]

    async def follow_thread(self, thread_id: str, on_events: Callable[[list[Json]], None]) -> None:
        passed_on = 0
        while True:
            events = self._own_events(thread_id)[passed_on:]
            if events:
                await self._read_thread(thread_id)
            on_events(events)
            passed_on += len(events)
            await asyncio.sleep(_FRAME * 2)

    async def _read_thread(self, thread_id: str) -> None:
        if self.state is not self._timeline.end.state and (events := self._own_events(thread_id)):
            self.state.note({"type": NOTE + "thread_events", "thread_id": thread_id, "events": events})
            self._census.doubt([thread_id])
            self._moved.set()


def _read_notes(records: list[Json]) -> tuple[list[tuple[float, int | None]], dict[str, dict[str, Json]]]:
    """Each cost that the session object gave, timed by the event before it, and the threads' own events."""
    costs: list[tuple[float, int | None]] = []
    thread_events: dict[str, dict[str, Json]] = {}
    stamp = None
    for record in records:
        stamp = record.get("processed_at") or stamp
        if record.get("type") == NOTE + "session" and (when := stamp_seconds(stamp)):
            costs.append((when, cost_cents(record["session"])))
        elif record.get("type") == NOTE + "thread_events":
            own = thread_events.setdefault(record["thread_id"], {})
            own.update((str(event.get("id")), event) for event in record["events"])
    return sorted(costs, key=lambda cost: cost[0]), thread_events
