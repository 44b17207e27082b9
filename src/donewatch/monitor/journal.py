"""Everything that is learnt about a live session goes through here: into the state, then to observers."""

from collections.abc import Callable, Iterable
from math import inf
from typing import Any

from donewatch.api.service import Service
from donewatch.events.shapes import PREVIEW_TYPES
from donewatch.events.wire import Json
from donewatch.state.position import seconds
from donewatch.state.session import NOTE, SessionState
from donewatch.verdict import Verdict


class Observer:
    """Override what you need."""

    def on_records(self, records: list[Json]) -> None:
        """New events and our notes, in order. The state already has them."""

    def on_previews(self, previews: list[Json]) -> None:
        """`event_start` and `event_delta`, if the monitor asks for them."""

    def on_verdict(self, verdict: Verdict) -> None:
        """After each change, and about once a second. Never in the middle of a catch-up."""

    def on_progress(self, what: str, done: int, total: int) -> None:
        """While many threads are read, or many files downloaded."""

    def on_conclusion(self, verdict: Verdict) -> None:
        """The last word of a wait, however it ended."""

    async def until_ready(self) -> None:
        """Holds the feed back, for an observer that cannot keep up."""


class Announcer(Observer):
    def __init__(self, announce: Callable[[Verdict], None]) -> None:
        self._announce = announce

    def on_conclusion(self, verdict: Verdict) -> None:
        self._announce(verdict)


class Journal:
    def __init__(self, state: SessionState, service: Service, observers: Iterable[Observer]) -> None:
        self.state, self.observers = state, list(observers)
        self._service = service
        self._stamp_offset = -inf

    def now(self) -> float:
        """The server's time. It is never behind the server's own stamps, or no grace would end."""
        return max(self._service.time.now(), self._stamp_offset + self._service.clock.elapsed())

    def note(self, kind: str, /, **fields: Any) -> None:
        note = {"type": NOTE + kind, **fields}
        self.state.note(note)
        self._tell([note])

    async def take(self, events: list[Json], has_more: bool | None = None) -> list[Json]:
        history = self.state.history
        newest = history.newest
        news = history.add(events)
        if history.newest > newest:
            offset = seconds(history.newest) - self._service.clock.elapsed()
            self._stamp_offset = max(self._stamp_offset, offset)
        if len(news) < len(events) and (previews := [e for e in events if e.get("type") in PREVIEW_TYPES]):
            for observer in self.observers:
                observer.on_previews(previews)
        records = news
        if has_more is not None and (has_more != self.state.is_partial or (news and not has_more)):
            # It goes first and names the page's end, so that a recording cut anywhere knows if it is whole.
            last_id = next(filter(None, (event.get("id") for event in reversed(news))), None)
            records = [{"type": NOTE + "page", "more": has_more, "event_id": last_id and str(last_id)}, *news]
            self.state.note(records[0])
        if records:
            self._tell(records)
            for observer in self.observers:
                await observer.until_ready()
        return news

    def progress(self, what: str, done: int, total: int) -> None:
        for observer in self.observers:
            observer.on_progress(what, done, total)

    def _tell(self, records: list[Json]) -> None:
        for observer in self.observers:
            observer.on_records(records)
