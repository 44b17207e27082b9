"""A child thread's own events. Its list has no filters, so each catch-up reads all of it."""

from collections.abc import Callable
from contextlib import suppress

from donewatch.api.client import Client
from donewatch.api.faults import Transient, backoff
from donewatch.api.paging import events_path, pages
from donewatch.api.stream import read_stream
from donewatch.errors import Refused
from donewatch.events.wire import Json


async def follow_thread(
    client: Client, session_id: str, thread_id: str, on_events: Callable[[list[Json]], None]
) -> None:
    """Pass on the thread's history and all that follows, previews included, until cancelled."""
    seen: set[tuple[str, str]] = set()
    drops = 0

    async def take(events: list[Json]) -> None:
        nonlocal drops
        news = []
        for event in events:
            identity = (str(event.get("id")), str(event.get("processed_at")))
            if "id" not in event or identity not in seen:
                seen.add(identity)
                news.append(event)
        if news:
            drops = 0
            on_events(news)

    async def catch_up() -> None:
        async for page in pages(client, events_path(session_id, thread_id)):
            await take(page.items)

    while True:
        with suppress(Transient, Refused):
            await read_stream(client, session_id, thread_id, on_open=catch_up, on_batch=take, previews=True)
        await catch_up()
        drops += 1
        await client.clock.sleep(backoff(drops))
