"""Lists, page by page."""

from collections.abc import AsyncIterator
from functools import partial
from typing import NamedTuple

from donewatch.api.budget import Priority
from donewatch.api.client import Client, Query, path_of
from donewatch.api.faults import BadRequest, TooLarge
from donewatch.errors import ContactError
from donewatch.events.wire import MAX_EVENT_BYTES, Json

# Big tool results make big pages, and a page is in memory whole. So we ask for fewer events.
_IDEAL_PAGE_BYTES = 4 * 2**20
_MAX_PAGE_BYTES = 12 * 2**20
_MAX_EMPTY_PAGES = 100


class Page(NamedTuple):
    items: list[Json]
    has_more: bool


async def pages(
    client: Client,
    path: str,
    query: Query = frozendict(),
    *,
    hints: Query = frozendict(),
    size: int = 1000,
    priority: Priority = Priority.CATCH_UP,
) -> AsyncIterator[Page]:
    """`hints` are filters that only save work. If the service refuses them we list without."""
    limit: int | None = size
    cursor: str | None = None
    cursors: set[str] = set()
    empty_pages = 0
    while True:
        asked = {**query, **hints, "limit": limit, "page": cursor}
        can_shrink = limit is not None and limit > 1
        fetch = partial(
            client.fetch,
            "GET",
            path,
            query={name: value for name, value in asked.items() if value is not None},
            expect=("data", list),
            limit=_MAX_PAGE_BYTES if can_shrink else MAX_EVENT_BYTES,
            priority=priority,
        )
        try:
            reply, length = await client.retrying(fetch)
        except TooLarge:
            if not (limit and can_shrink):
                raise
            limit = max(1, limit // 32)
            continue
        except BadRequest as refusal:
            if hints and not (limit and "limit" in str(refusal)):
                hints, cursor, cursors = {}, None, set()
            elif limit:
                limit = None
            else:
                raise
            continue
        items, cursor = reply["data"], reply.get("next_page") or None
        if not all(type(item) is dict for item in items) or not isinstance(cursor, str | None):
            raise ContactError(f"a page of {path} holds something that is not an object")
        empty_pages = 0 if items else empty_pages + 1
        if cursor in cursors or empty_pages > _MAX_EMPTY_PAGES:
            raise ContactError(f"the pages of {path} do not end: the cursor repeats or leads nowhere")
        if limit and items:
            limit = max(1, min(size, len(items) * _IDEAL_PAGE_BYTES // length))
        del reply
        yield Page(items, cursor is not None)
        if cursor is None:
            return
        cursors.add(cursor)
        items = []


async def everything(
    client: Client, path: str, query: Query = frozendict(), *, hints: Query = frozendict(), size: int = 1000
) -> list[Json]:
    return [item async for page in pages(client, path, query, hints=hints, size=size) for item in page.items]


def events_path(session_id: str, thread_id: str | None = None) -> str:
    return path_of("sessions", session_id, *(("threads", thread_id) if thread_id else ()), "events")
