"""One list of events, the session's or a child's: stored encoded, paged, and fed to open streams."""

import asyncio
import heapq
from array import array
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

FOREVER = 2**62


class Query(NamedTuple):
    limit: int
    descending: bool = False
    types: frozenset[str] = frozenset()
    since: int = 0
    before: int = FOREVER
    with_queued: bool = True


class Place(NamedTuple):
    """Where a page starts: at a position among the stamped events, and after so many queued ones."""

    position: int
    queued_seen: int


class Listener:
    """What an open stream has yet to send. Any thread may push; the server's loop takes."""

    def __init__(self, previews: frozenset[str]) -> None:
        self.previews = previews
        self.pending: deque[bytes] = deque()
        self.ended = False
        self.news = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def push(self, body: bytes) -> None:
        self.pending.append(body)
        if len(self.pending) == 1:
            self.wake()

    def wake(self) -> None:
        self._loop.call_soon_threadsafe(self.news.set)


class EventLog:
    def __init__(self) -> None:
        self.bodies: list[bytes] = []
        self.queued: dict[str, tuple[str, bytes]] = {}
        self.listeners: list[Listener] = []
        self.withheld: list[bytes] | None = None
        """While streams are paused, what they have yet to be given."""
        self._hidden_until: dict[int, int] = {}
        # The list is in the order of arrival, which is not always the order of the stamps.
        self._newest_so_far = array("q")
        self._backdated: dict[int, int] = {}
        self._positions: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))

    def append(self, kind: str, body: bytes, stamp: int, hidden_until: int = 0) -> None:
        position = len(self.bodies)
        if position and stamp < self._newest_so_far[-1]:
            self._backdated[position] = stamp
            stamp = self._newest_so_far[-1]
        if hidden_until:
            self._hidden_until[position] = hidden_until
        self._newest_so_far.append(stamp)
        self._positions[kind].append(position)
        self.bodies.append(body)

    def broadcast(self, body: bytes) -> None:
        if self.withheld is not None:
            self.withheld.append(body)
            return
        for listener in self.listeners:
            listener.push(body)

    def resume_streams(self) -> None:
        for listener in self.listeners:
            listener.pending.extend(self.withheld or ())
            listener.wake()
        self.withheld = None

    def page(self, query: Query, place: Place | None, now: int) -> tuple[list[bytes], Place | None]:
        """Queued events sit at the tail: last in an ascending list, and first in a descending one."""
        position, queued_seen = place or (len(self.bodies) - 1 if query.descending else 0, 0)
        queued = [body for kind, body in self.queued.values() if not query.types or kind in query.types]
        queued = (queued[:: -1 if query.descending else 1] if query.with_queued else [])[queued_seen:]
        found = list(islice(self._matching(query, position, now), query.limit + 1))
        has_more = len(found) + len(queued) > query.limit
        if query.descending:
            queued = queued[: query.limit]
            found = found[: query.limit - len(queued)]
        else:
            found = found[: query.limit]
            queued = queued[: query.limit - len(found)]
        if found:
            position = found[-1] + (-1 if query.descending else 1)
        stamped = list(map(self.bodies.__getitem__, found))
        bodies = queued + stamped if query.descending else stamped + queued
        return bodies, Place(position, queued_seen + len(queued)) if has_more else None

    def _matching(self, query: Query, position: int, now: int) -> Iterable[int]:
        low = bisect_left(self._newest_so_far, query.since)
        high = len(self.bodies) if self._backdated else bisect_left(self._newest_so_far, query.before)
        low, high = (low, min(high, position + 1)) if query.descending else (max(low, position), high)
        step = -1 if query.descending else 1
        found: Iterable[int] = range(low, high)[::step]
        if query.types:
            indexes = [self._positions[kind] for kind in query.types if kind in self._positions]
            slices = (
                map(each.__getitem__, range(bisect_left(each, low), bisect_left(each, high))[::step])
                for each in indexes
            )
            found = heapq.merge(*slices, reverse=query.descending)
        if self._backdated:
            found = (
                each
                for each in found
                if query.since <= self._backdated.get(each, self._newest_so_far[each]) < query.before
            )
        if self._hidden_until:
            found = (each for each in found if self._hidden_until.get(each, 0) <= now)
        return found
