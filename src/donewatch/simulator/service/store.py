"""What the service holds for one live session, and how played beats get into it."""

from array import array
from bisect import bisect_right
from collections import defaultdict

from donewatch.clock import Clock
from donewatch.simulator.ledger import Ledger
from donewatch.simulator.objects import session_object, session_usage, thread_object
from donewatch.simulator.service.log import EventLog
from donewatch.simulator.service.playlist import Item
from donewatch.simulator.story.script import ADJACENT, Beat
from donewatch.simulator.wire import SECOND, Json, budget_limit, encode, format_stamp


class ServerClock:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.skew = 0.0

    def now(self) -> int:
        return round((self.clock.now() + self.skew) * SECOND)


class Store:
    def __init__(self, settings: Json, ledger: Ledger, time: ServerClock, own_start: int | None) -> None:
        """With `own_start`, beats keep the stamps of their story, which began then."""
        self.settings = settings
        self.ledger = ledger
        self.logs: defaultdict[str | None, EventLog] = defaultdict(EventLog)
        self.created = own_start or time.now()
        self.newest = own_start or 0
        self.deleted = False
        self.pinned: Json = {}
        self.status_lag = 0.0
        self.list_lag = 0.0
        self.late: dict[str, float] = {}
        self.off_script = False
        """Set once the cost or the budget differs from the story's."""
        self._time = time
        self._keeps_stamps = own_start is not None
        self._stale_status = ("idle", 0)
        # The story's time and the stamp of every beat played, to place an event with an older stamp.
        self._story_times = array("q", [0])
        self._stamps = array("q", [0])

    def session(self) -> Json:
        session = session_object(self.settings, self.ledger, self.created, self._time.now())
        status, until = self._stale_status
        if self._time.now() < until and self.ledger.archived is None:
            session["status"] = status
        return session | self.pinned

    def thread(self, thread_id: str) -> Json:
        return thread_object(self.settings, self.ledger, thread_id, self._time.now())

    def publish(self, items: list[Item], *, streamed: bool = True) -> None:
        """Store beats so that the last one is stamped now, and none before what is already there."""
        if not items:
            return
        now, status = self._time.now(), self.ledger.status
        ideal = now - sum(beat.gap for beat, _ in items)
        if not self.newest:
            self._begin_at(ideal)
        hidden_until = now + round(self.list_lag * SECOND) if self.list_lag else 0
        for beat, body in items:
            ideal += beat.gap
            stamp = self._stamp(beat, ideal)
            if self.off_script and beat.event.get("type") == "session.usage":
                usage = {"usage": session_usage(self.ledger), "budget": budget_limit(self.ledger.budget)}
                beat = beat._replace(event=beat.event | usage)
                body = encode(beat.event)
            self.ledger.apply(beat.event, stamp, beat.child)
            if not beat.is_cue:
                self._store(beat, body, stamp, hidden_until, streamed)
        if self.status_lag and self.ledger.status != status:
            self._stale_status = (status, now + round(self.status_lag * SECOND))

    def _begin_at(self, stamp: int) -> None:
        self.newest = self._stamps[0] = stamp
        self.created = min(self.created, stamp)
        primary = self.ledger.primary
        self.ledger.threads[primary] = self.ledger.threads[primary]._replace(created=stamp, updated=stamp)

    def _stamp(self, beat: Beat, ideal: int) -> int | None:
        if self._keeps_stamps:
            self.newest = max(self.newest, beat.stamp or 0)
            return beat.stamp
        self.newest = self.newest + beat.gap if beat.gap <= ADJACENT else max(self.newest + ADJACENT, ideal)
        self._story_times.append(self._story_times[-1] + beat.gap)
        self._stamps.append(self.newest)
        if beat.stamp is None:
            return None
        return self._older_stamp(beat.age) if beat.age else self.newest

    def _older_stamp(self, age: int) -> int:
        story_time = self._story_times[-1] - age
        after = max(1, bisect_right(self._story_times, story_time))
        room = self._stamps[after] - self._stamps[after - 1] - 1
        return self._stamps[after - 1] + min(story_time - self._story_times[after - 1], max(room, 0))

    def _store(self, beat: Beat, body: bytes, stamp: int | None, hidden_until: int, streamed: bool) -> None:
        event, log = beat.event, self.logs[beat.child]
        kind = event.get("type", "")
        if stamp is None:
            log.queued[event.get("id", "")] = (kind, body)
            return
        if log.queued:
            log.queued.pop(event.get("id", ""), None)
        if "processed_at" not in event:
            body = b'%b,"processed_at":"%b"}' % (body[:-1], format_stamp(stamp).encode())
        if self.late and beat.child is None and kind in self.late:
            hidden_until, streamed = self._time.now() + round(self.late.pop(kind) * SECOND), False
        log.append(kind, body, stamp, hidden_until)
        if streamed:
            log.broadcast(body)
        if kind == "session.deleted" and beat.child is None:
            self._delete()

    def _delete(self) -> None:
        self.deleted = True
        for log in self.logs.values():
            for listener in log.listeners:
                listener.ended = True
                listener.wake()
