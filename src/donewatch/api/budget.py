"""The read budget. An organisation shares 1,200 reads a minute, and a monitor must not spend them.

No minute holds more reads than the limit. The first half may go in a burst, so that attaching is
quick; the rest is paced, and the last tenth is kept for confirming verdicts. One budget serves every
thread and event loop of the process. Each loop has a queue of its own, since one loop may be blocked
by a sync call that runs on another.
"""

import asyncio
from bisect import insort
from collections import deque
from contextlib import suppress
from enum import IntEnum
from functools import cache
from itertools import count
from threading import Lock

from donewatch.clock import Clock

DEFAULT_READS_PER_MINUTE = 600
_MINUTE = 60.0
# The service counts arrivals, and one request travels faster than another.
_WINDOW = _MINUTE + 1


class Priority(IntEnum):
    CONFIRM = 0
    CATCH_UP = 1
    ROUTINE = 2


class ReadBudget:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = Lock()
        self._reads: deque[float] = deque()
        self._queues: dict[asyncio.AbstractEventLoop, list[tuple[Priority, int, asyncio.Event]]] = {}
        self._tickets = count()
        self._paused_until = self._paced_until = 0.0

    def pause(self, seconds: float) -> None:
        """After a 429 every session holds back, and starts again at a walk."""
        with self._lock:
            self._paused_until = max(self._paused_until, self._clock.elapsed() + seconds)
            self._paced_until = self._paused_until + _MINUTE / 6

    async def spend(self, priority: Priority, per_minute: int) -> None:
        loop, turn = asyncio.get_running_loop(), asyncio.Event()
        ticket, queue = (priority, next(self._tickets), turn), self._queues.setdefault(loop, [])
        insort(queue, ticket)
        try:
            while (delay := self._try(priority, per_minute) if queue[0] is ticket else None) != 0:
                with suppress(TimeoutError):
                    async with self._clock.timeout(delay):
                        await turn.wait()
                turn.clear()
        finally:
            queue.remove(ticket)
            if queue:
                queue[0][2].set()
            else:
                del self._queues[loop]

    def _try(self, priority: Priority, per_minute: int) -> float:
        """Take a read and return 0, or say how long to wait."""
        with self._lock:
            now, reads = self._clock.elapsed(), self._reads
            while reads and reads[0] <= now - _WINDOW:
                reads.popleft()
            is_urgent = priority is Priority.CONFIRM
            allowed = per_minute if is_urgent else per_minute - per_minute // 10
            due = self._paused_until
            if len(reads) >= allowed:
                due = max(due, reads[-allowed] + _WINDOW)
            if reads and (
                now < self._paced_until or (len(reads) >= max(per_minute / 2, 8) and not is_urgent)
            ):
                due = max(due, reads[-1] + _MINUTE / per_minute)
            if due > now:
                return due - now
            reads.append(now)
            return 0


@cache
def budget_for(address: str, clock: Clock) -> ReadBudget:
    return ReadBudget(clock)
