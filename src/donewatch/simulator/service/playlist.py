"""What a session has yet to play, and the holds that keep parts of it back."""

from collections import deque
from collections.abc import Callable, Iterable
from math import inf

from donewatch.simulator.story.script import Beat, Reply
from donewatch.simulator.wire import encode

type Item = tuple[Beat, bytes]
"""A beat and its event, encoded ahead of time so that a burst only has to add the stamps."""


def prepare(beats: Iterable[Beat]) -> list[Item]:
    return [(beat, b"" if beat.is_cue else encode(beat.event)) for beat in beats]


def is_hold(beat: Beat) -> bool:
    return beat.is_cue and beat.event["type"] == "cue.hold"


class Playlist:
    def __init__(self, items: list[Item]) -> None:
        self.replies: set[Reply] = set()
        self.allowance: float = 0
        """How many more of the session's own events may be played."""
        self.stopped_by: Beat | None = None
        """The beat that the budget does not allow. Nothing is played until this is cleared."""
        self._items: deque[Item] = deque()
        self._parked: dict[str, list[Item]] = {}
        self.events_left = 0
        self.put_first(items)

    def __bool__(self) -> bool:
        return bool(self._items or self._parked)

    def put_first(self, items: list[Item]) -> int:
        """Returns how many of them are events of the session's own list."""
        self._items.extendleft(reversed(items))
        count = sum(beat.on_session_list for beat, _ in items)
        self.events_left += count
        return count

    def drop(self, lane: str | None = None) -> None:
        """Forget the rest of one child's part, or everything."""
        kept = [item for item in self._items if lane and item[0].lane != lane]
        self._parked = {each: items for each, items in self._parked.items() if lane and each != lane}
        self._items.clear()
        self.stopped_by = self.stopped_by if kept else None
        self.events_left = 0
        self.put_first(kept)

    def peek(self) -> Beat | None:
        """The next beat, unless a hold keeps it back."""
        if self._parked:
            self._release()
        if not self._items or self.stopped_by:
            return None
        beat = self._items[0][0]
        if beat.lane is None and (self._parked or self._holds(beat)):
            return None
        return beat

    def take(self, admits: Callable[[Beat], bool], span: float = inf) -> list[Item]:
        """The beats that are allowed, not held, within the budget, and within `span` microseconds."""
        taken: list[Item] = []
        self._release()
        items, parked, replies = self._items, self._parked, self.replies
        while items and not self.stopped_by:
            beat = items[0][0]
            counts = beat.on_session_list
            holds = beat.is_cue and self._holds(beat)
            if beat.lane is None and (parked or holds):
                break
            if beat.gap > span or (self.allowance < 1 and (counts or (beat.gap and self.events_left))):
                break
            parks = holds or beat.lane in parked
            if not parks and beat.unless not in replies and not admits(beat):
                self.stopped_by = beat
                break
            span -= beat.gap
            item = items.popleft()
            self.events_left -= counts
            if beat.lane is not None and parks:
                parked.setdefault(beat.lane, []).append(item)
                continue
            self.allowance -= counts
            if beat.unless not in replies:
                taken.append(item)
        return taken

    def _holds(self, beat: Beat) -> bool:
        return is_hold(beat) and not self.replies.issuperset(beat.event["replies"])

    def _release(self) -> None:
        for lane in [lane for lane, items in self._parked.items() if not self._holds(items[0][0])]:
            self.put_first(self._parked.pop(lane))
