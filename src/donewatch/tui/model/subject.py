"""A session as the dashboard sees it, whether it is live or recorded."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable

from donewatch.events.wire import Json, cost_cents, dig, stamp_seconds
from donewatch.state.calls import Wait
from donewatch.state.session import SessionState
from donewatch.tui.model.census import Census
from donewatch.tui.model.inquiry import Inquiry
from donewatch.tui.model.meter import Meter
from donewatch.tui.model.transcript import Transcript
from donewatch.verdict import Verdict


class Signals:
    """How the models reach whoever draws them."""

    def __init__(self) -> None:
        self.changed = asyncio.Event()
        self.bell_is_due = False


class Subject(ABC):
    reads_are_free = False

    def __init__(self, state: SessionState, signals: Signals) -> None:
        self.id = state.session_id or "recording"
        self.signals = signals
        self.verdict: Verdict | None = None
        """None until the history has been read."""
        self.waits: list[Wait] = []
        self.judged_time = 0.0
        self._has_news_of_threads = asyncio.Event()
        self._start_over(state)

    def _start_over(self, state: SessionState) -> None:
        self.state = state
        self.transcript, self._census, self.meter = Transcript(), Census(), Meter()
        self._counted_at: int | None = None
        self.began: float | None = None
        """The time of the first event."""
        self.inquiry = Inquiry(reads_are_free=self.reads_are_free)

    @property
    def session(self) -> Json | None:
        return self.state.session

    @property
    def title(self) -> str:
        return str(dig(self.session, "title") or "")

    @property
    def is_over(self) -> bool:
        return self.verdict is not None and self.verdict.state.is_final

    @property
    def span(self) -> tuple[float, float]:
        """From the first event to the present, or to the last event once nothing more is due."""
        end = self.state.newest_time if self.is_over else self.now()
        start = end if self.began is None else self.began
        return start, max(start, end)

    @property
    @abstractmethod
    def connection(self) -> str: ...

    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    async def run(self) -> None:
        """Keep up with the session until cancelled."""

    @abstractmethod
    async def follow_thread(self, thread_id: str, on_events: Callable[[list[Json]], None]) -> None:
        """Pass on a child's own events until cancelled."""

    @abstractmethod
    async def _read_thread(self, thread_id: str) -> None: ...

    @abstractmethod
    def parting_verdict(self) -> Verdict: ...

    @property
    def census(self) -> Census:
        """Brought up to date when it is read, so a session that is not on screen pays nothing for it."""
        if self._counted_at != self.state.revision:
            self._counted_at = self.state.revision
            self._census.update(self.state, self.state.situation(self.now()), self.verdict)
            self._has_news_of_threads.set()
        return self._census

    async def read_threads(self) -> None:
        """Until cancelled."""
        while True:
            self._has_news_of_threads.clear()
            threads = self.state.ledger.threads
            if not (self.verdict and await self.inquiry.read_some(self.census, threads, self._read_thread)):
                await self._has_news_of_threads.wait()

    def read_every_thread(self) -> None:
        self.inquiry.is_thorough = True
        self._has_news_of_threads.set()

    def _take(self, events: list[Json]) -> None:
        self.transcript.add(events)
        self._census.notice(events)
        for event in events:
            if self.began is None:
                self.began = stamp_seconds(event.get("processed_at"))
            if event.get("type") == "session.usage" and (time := stamp_seconds(event.get("processed_at"))):
                self.meter.read(time, cost_cents(event))
        self.signals.changed.set()

    def _judge(self, verdict: Verdict) -> None:
        waits = self.state.waits()
        if self.verdict is not None:
            known = {wait.call.id for wait in self.waits}
            # A worker's calls come all the time, and need nobody.
            starts_to_wait = any(wait.kind != "worker" and wait.call.id not in known for wait in waits)
            self.signals.bell_is_due |= starts_to_wait or (verdict.state.is_final and not self.is_over)
        if verdict != self.verdict:
            self._counted_at = None
            self.signals.changed.set()
        self.verdict, self.waits, self.judged_time = verdict, waits, self.now()
