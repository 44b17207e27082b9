"""Lists, page by page."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from functools import partial
from typing import NamedTuple

from donewatch.api.budget import Priority
from donewatch.api.client import Client, Query, path_of
from donewatch.api.faults import BadRequest, TooLarge
from donewatch.errors import ContactError
from donewatch.events.wire import MAX_EVENT_BYTES, Json
from donewatch.tasks import cancel

# Big tool results make big pages, and a page is in memory whole. So we ask for fewer events.
_IDEAL_PAGE_BYTES = 4 * 2**20
_MAX_PAGE_BYTES = 12 * 2**20
_MAX_FRUITLESS_PAGES = 100


class Page(NamedTuple):
    items: list[Json]
    has_more: bool


class _Pager:
    def __init__(
        self, client: Client, path: str, query: Query, hints: Query, size: int, priority: Priority
    ) -> None:
        self._client, self._path, self._query, self._hints = client, path, query, hints
        self._size, self._priority = size, priority
        self._limit: int | None = size
        self._cursor: str | None = None
        self._cursors: set[str | None] = set()
        self._last_ids: set[str] = set()
        self._fruitless_pages = 0

    async def next_page(self, on_sent: Callable[[], None] | None = None) -> Page:
        reply, length = await self._ask(on_sent)
        items, cursor = reply["data"], reply.get("next_page") or None
        if not set(map(type, items)) <= {dict} or not isinstance(cursor, str | None):
            raise ContactError(f"a page of {self._path} holds something that is not an object")
        # Ever new cursors can lead to nothing, or to the same pages again.
        page_end = {str(item.get("id")) for item in items[-1:]}
        self._fruitless_pages = self._fruitless_pages + 1 if page_end <= self._last_ids else 0
        self._last_ids |= page_end
        if cursor in self._cursors or self._fruitless_pages > _MAX_FRUITLESS_PAGES:
            raise ContactError(f"the pages of {self._path} do not end: the cursor repeats or leads nowhere")
        self._cursor = cursor
        self._cursors.add(cursor)
        if self._limit and items:
            self._limit = max(1, min(self._size, len(items) * _IDEAL_PAGE_BYTES // length))
        return Page(items, cursor is not None)

    async def _ask(self, on_sent: Callable[[], None] | None) -> tuple[Json, int]:
        while True:
            asked = {**self._query, **self._hints, "limit": self._limit, "page": self._cursor}
            can_shrink = (self._limit or 0) > 1
            fetch = partial(
                self._client.fetch,
                "GET",
                self._path,
                query={name: value for name, value in asked.items() if value is not None},
                expect=("data", list),
                limit=_MAX_PAGE_BYTES if can_shrink else MAX_EVENT_BYTES,
                priority=self._priority,
                on_sent=on_sent,
            )
            try:
                return await self._client.retrying(fetch)
            except TooLarge:
                if not can_shrink:
                    raise
                self._limit = max(1, (self._limit or 0) // 32)
            except BadRequest as refusal:
                if self._hints and not (self._limit and "limit" in str(refusal)):
                    self._hints, self._cursor, self._cursors, self._last_ids = {}, None, set(), set()
                elif self._limit:
                    self._limit = None
                else:
                    raise


async def pages(
    client: Client,
    path: str,
    query: Query = frozendict(),
    *,
    hints: Query = frozendict(),
    size: int = 1000,
    priority: Priority = Priority.CATCH_UP,
) -> AsyncGenerator[Page]:
    """`hints` are filters that only save work. If the service refuses them we list without."""
    pager, is_asked = _Pager(client, path, query, hints, size, priority), asyncio.Event()
    page = await pager.next_page()
    while page.has_more:
        # The service makes the next page while our caller takes in this one.
        is_asked.clear()
        following = asyncio.create_task(pager.next_page(is_asked.set))
        following.add_done_callback(lambda _: is_asked.set())
        try:
            await is_asked.wait()
            yield page
            del page
            page = await following
        finally:
            await cancel(following)
    yield page


async def everything(
    client: Client, path: str, query: Query = frozendict(), *, hints: Query = frozendict(), size: int = 1000
) -> list[Json]:
    return [item async for page in pages(client, path, query, hints=hints, size=size) for item in page.items]


def events_path(session_id: str, thread_id: str | None = None) -> str:
    return path_of("sessions", session_id, *(("threads", thread_id) if thread_id else ()), "events")
