"""The lossless feed of one session: open the stream, get the session, list the history, read on.

A stream does not replay, so whatever it missed has to be listed. The feed repeats itself freely;
its sink knows which events are new.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any, Protocol

from donewatch.api.budget import Priority
from donewatch.api.client import Client, path_of
from donewatch.api.cursor import Cursor, Seam, last_time, time_filter
from donewatch.api.faults import TooLarge, backoff
from donewatch.api.paging import events_path, pages
from donewatch.api.stream import read_stream
from donewatch.errors import ContactError, RecordingError, SessionNotFound, Undetermined
from donewatch.events.wire import INPUT_TYPES, Json, dig, format_stamp
from donewatch.tasks import cancel, together

# Queued and late events of these types may show in no time-filtered list.
_HOLDING_TYPES = (
    *INPUT_TYPES,
    "user.interrupt",
    "workflow_run.created",
    "workflow_run.status_ended",
    "agent.thread_message_received",
)
_HEALTHY_STREAM = 10.0


class Sink(Protocol):
    async def take(self, events: list[Json], has_more: bool | None = None) -> list[Json]:
        """Return the events that were new. `has_more` is given for the pages of a catch-up."""

    def note(self, kind: str, /, **fields: Any) -> None: ...


class Feed:
    def __init__(self, client: Client, session_id: str, sink: Sink, *, streams: bool, previews: bool) -> None:
        self.client, self.session_id = client, session_id
        self.connection = "connecting"
        """Then `live`, `reconnecting`, or `polling` when there are lists but no stream."""
        self.is_deleted = False
        self.is_caught_up = False
        self.listed_time = 0.0
        """The server's time when the tail was last listed."""
        self.changed = asyncio.Event()
        self._sink, self._streams, self._previews = sink, streams, previews
        self._clock = client.clock
        self._has_session = False
        self._cursor = Cursor()
        self._seams: list[Seam] = []
        self._list_reaches = 0.0
        self._reader: asyncio.Task[None] | None = None
        self._may_read = asyncio.Event()
        self._awaits_first_event = self._is_distrusted = False
        self._drops = self.batches_streamed = 0
        self._opened_time = self._connect_time = 0.0
        client.on_trouble = self._report_connection

    async def aclose(self) -> None:
        reader, self._reader = self._reader, None
        await cancel(reader)

    @property
    def is_live(self) -> bool:
        return self._reader is not None and not self._reader.done()

    @property
    def connects_in(self) -> float | None:
        """Seconds until the next try at a stream, while there is none."""
        if self._reader or not self._streams or self.is_deleted:
            return None
        return max(0.0, self._connect_time - self._clock.elapsed())

    async def needs_catch_up(self) -> bool:
        if self._is_distrusted:
            await self.aclose()
            self._is_distrusted, self._connect_time = False, 0.0
        elif self._reader and self._reader.done():
            self._on_drop()
        is_behind = not self.is_caught_up and self.connects_in is None
        return not self.is_deleted and (is_behind or self.connects_in == 0)

    async def connect(self) -> bool:
        """The stream first, so that nothing can pass between the list's end and the stream's start."""
        if self.connects_in is not None:
            await self._open_stream()
        return await self.catch_up()

    async def catch_up(self, priority: Priority = Priority.CATCH_UP) -> bool:
        """Returns whether it has listed the whole history."""
        self.is_caught_up, is_whole = False, self._cursor.start is None
        if not self._has_session:
            await self._sink.take([], has_more=True)
        await self.get_session(priority)
        await self.list_tail(priority)
        self.is_caught_up = True
        self._may_read.set()
        self._report_connection()
        return is_whole

    def distrust_stream(self) -> None:
        """Give up on a stream that looks open but has missed events."""
        self._is_distrusted = self.is_live

    async def get_session(self, priority: Priority) -> None:
        try:
            session = await self.client.session(self.session_id, priority)
        except SessionNotFound as error:
            if not self._has_session:
                raise SessionNotFound(f"{self.session_id}: {error}") from None
            self.is_deleted = True
            self._sink.note("deleted", at=format_stamp(self.client.service.time.now()))
        else:
            self._has_session = True
            self._sink.note("session", session=session)
            self._report_connection()

    async def list_tail(self, priority: Priority) -> bool:
        """Returns whether there was news."""
        had_news = False

        async def take(events: list[Json], has_more: bool) -> None:
            nonlocal had_news
            news = await self._sink.take(events, has_more)
            self._cursor.advance(news)
            self._list_reaches = max(self._list_reaches, last_time(events) or 0)
            had_news |= bool(news)

        await self._list(events_path(self.session_id), time_filter(self._cursor.start), priority, take)
        self.listed_time = self.client.service.time.now()
        return had_news

    async def list_again(self) -> None:
        """Everything that could still overturn a verdict."""
        path, holding = events_path(self.session_id), {"types[]": _HOLDING_TYPES}
        await together(
            self.list_tail(Priority.CONFIRM),
            self._list(path, holding, Priority.CONFIRM, lambda events, _: self._sink.take(events)),
            self.close_seams(Priority.CONFIRM),
        )

    @property
    def has_open_seams(self) -> bool:
        return bool(self._seams) and not self.is_deleted

    def give_up_seams(self) -> None:
        """The stream's first event may be one that is never listed."""
        self._seams.clear()

    async def close_seams(self, priority: Priority) -> None:
        """A seam is whole once the list has caught up with the stream's first event."""
        reached = self._list_reaches
        for seam in list(self._seams):

            async def take(events: list[Json], has_more: bool, seam: Seam = seam) -> None:
                await self._sink.take(events)
                if not has_more and max(reached, last_time(events) or 0) >= seam.end:
                    self._seams.remove(seam)

            await self._list(events_path(self.session_id), seam.filters, priority, take)

    async def list_threads(self, priority: Priority) -> None:
        async def take(threads: list[Json], has_more: bool) -> None:
            self._sink.note("threads", threads=[_slim(thread) for thread in threads if dig(thread, "id")])

        await self._list(path_of("sessions", self.session_id, "threads"), {}, priority, take)

    async def _list(
        self,
        path: str,
        hints: Json,
        priority: Priority,
        take: Callable[[list[Json], bool], Awaitable[object]],
    ) -> None:
        if self.is_deleted:
            return
        try:
            async with aclosing(pages(self.client, path, hints=hints, priority=priority)) as listing:
                async for page in listing:
                    await take(*page)
                    del page
        except SessionNotFound as error:
            await self.get_session(priority)
            if not self.is_deleted:
                raise ContactError(f"the session exists, but {path} is {error}") from None

    async def _open_stream(self) -> None:
        opened = asyncio.Event()
        self._may_read.clear()
        self.is_caught_up, self._awaits_first_event = False, True

        async def on_open() -> None:
            self._opened_time = self._clock.elapsed()
            opened.set()
            await self._may_read.wait()

        def on_end(_: object) -> None:
            opened.set()
            self.changed.set()

        self._opened_time = float("inf")
        self._reader = asyncio.create_task(
            read_stream(
                self.client,
                self.session_id,
                on_open=on_open,
                on_batch=self._on_batch,
                previews=self._previews,
            )
        )
        self._reader.add_done_callback(on_end)
        await opened.wait()

    async def _on_batch(self, events: list[Json]) -> None:
        self.batches_streamed += 1
        news = await self._sink.take(events)
        if self._awaits_first_event and (first := next((e for e in events if last_time([e])), None)):
            self._awaits_first_event = False
            start, end = self._cursor.start, last_time([first]) or 0.0
            if any(event is first for event in news) and end > (start or 0):
                self._seams.append(Seam(start, end))
        if news:
            self._drops = 0
            self._cursor.advance(news)
            self.client.service.time.observe_live_event(last_time(news))
        self.changed.set()

    def _on_drop(self) -> None:
        reader, self._reader = self._reader, None
        error = reader.exception() if reader else None
        # Whatever else the stream's own request met, the session's is the one to believe.
        if error and (isinstance(error, TooLarge | RecordingError) or not isinstance(error, Undetermined)):
            raise error
        was_open = self._opened_time <= self._clock.elapsed()
        if self._clock.elapsed() - self._opened_time > _HEALTHY_STREAM:
            self._drops = 0
        delay = backoff(self._drops) if self._drops else random.uniform(0, 0.2)
        self._connect_time = self._clock.elapsed() + max(delay, getattr(error, "retry_after", None) or 0)
        self._drops += 1
        self.is_caught_up &= not was_open
        self._report_connection()

    def _report_connection(self) -> None:
        if self.client.trouble or not self.is_caught_up:
            connection = "reconnecting" if self.connection != "connecting" else self.connection
            if self.connection == "polling" and not self.client.trouble:
                return
        else:
            connection = "live" if self.is_live else "polling"
        if connection != self.connection:
            self.connection = connection
            self._sink.note("connection", state=connection, at=format_stamp(self.client.service.time.now()))

    async def wait_for_change(self, seconds: float) -> None:
        if (connects_in := self.connects_in) is not None:
            seconds = min(seconds, connects_in)
        with suppress(TimeoutError):
            async with self._clock.timeout(seconds):
                await self.changed.wait()
        self.changed.clear()


def _slim(thread: Json) -> Json:
    """Each thread comes with its agent's whole definition, which we have no use for."""
    agent = {name: value for name in ("type", "name", "model") if (value := dig(thread, "agent", name))}
    return thread | {"id": str(thread["id"]), "agent": agent}
