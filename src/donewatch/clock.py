"""Time, behind one object, so that a test can run an hour's wait in a second."""

import time
lazy import asyncio


class Clock:
    """The machine's clock, or with `speed` above 1 a faster one. All values are seconds."""

    def __init__(self, speed: float = 1.0) -> None:
        self.speed = speed
        self._started = time.monotonic()

    def elapsed(self) -> float:
        """Time since this clock was made. It never goes back."""
        return (time.monotonic() - self._started) * self.speed

    def now(self) -> float:
        """Unix time."""
        return time.time() + (time.monotonic() - self._started) * (self.speed - 1)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds / self.speed)

    def timeout(self, seconds: float | None) -> asyncio.Timeout:
        return asyncio.timeout(None if seconds is None else seconds / self.speed)

    def for_network(self, seconds: float) -> float:
        """The real seconds to allow a request. A fast clock makes no socket faster."""
        return max(seconds / self.speed, min(seconds, 2.0))


REAL_TIME = Clock()
