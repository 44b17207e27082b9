"""The server's clock, on which every grace is counted. Ours may be skewed, or have slept."""

from email.utils import parsedate_to_datetime

from donewatch.clock import Clock

_SET_BACK = 5.0


class ServerTime:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._offset: float | None = None
        self._last_date: str | None = None
        self._has_date = False

    def observe(self, date: str | None) -> None:
        """Take a `Date` header. It is cut to the second, so it only ever says "no earlier than"."""
        if date is None or date == self._last_date:
            return
        self._last_date = date
        try:
            offset = parsedate_to_datetime(date).timestamp() - self._clock.elapsed()
        except ValueError:
            return
        self._has_date = True
        if self._offset is None or not self._offset - _SET_BACK < offset < self._offset:
            self._offset = offset

    def observe_live_event(self, time: float | None) -> None:
        """If a proxy drops `Date`, the stamp of what has just happened is all that shows the time."""
        if time and not self._has_date:
            self._offset = time - self._clock.elapsed()

    def now(self) -> float:
        return self._clock.now() if self._offset is None else self._offset + self._clock.elapsed()
