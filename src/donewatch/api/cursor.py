"""Where to list from, so that a reconnect costs the gap and not the whole history."""

from collections import deque
from operator import methodcaller
from typing import NamedTuple

from donewatch.events.wire import Json, format_stamp, stamp_seconds

# Lists overlap what we have by this much, whichever is less, since an event can surface late.
_OVERLAP_SECONDS = 120.0
_OVERLAP_EVENTS = 200
_stamp_of = methodcaller("get", "processed_at")


class Seam(NamedTuple):
    """From the end of a list to a stream's first event. If the list lagged, events are missing here."""

    start: float | None
    end: float

    @property
    def filters(self) -> dict[str, str]:
        return time_filter(self.start) | {"created_at[lte]": format_stamp(self.end + 0.001)}


def time_filter(start: float | None) -> dict[str, str]:
    return {} if start is None else {"created_at[gte]": format_stamp(start)}


def last_time(events: list[Json]) -> float | None:
    return next(filter(None, (stamp_seconds(event.get("processed_at")) for event in reversed(events))), None)


class Cursor:
    def __init__(self) -> None:
        self._recent: deque[object] = deque(maxlen=_OVERLAP_EVENTS)

    def advance(self, events: list[Json]) -> None:
        self._recent.extend(filter(None, map(_stamp_of, events[-_OVERLAP_EVENTS:])))

    @property
    def start(self) -> float | None:
        times = list(filter(None, map(stamp_seconds, self._recent)))
        if not times:
            return None
        by_count = min(times) - 0.001 if len(times) == _OVERLAP_EVENTS else 0.0
        return max(times[-1] - _OVERLAP_SECONDS, by_count)
