"""One connection to an event stream, read in batches."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import cast

import httpx
from httpx_sse import EventSource

from donewatch.api.client import Client, path_of
from donewatch.api.faults import TooLarge, Transient
from donewatch.events.wire import MAX_EVENT_BYTES, Json, TooDeep, decode

# Heartbeats reset this, so it only catches a socket that has gone quite dead.
_SILENT_SOCKET = 300.0


class _Chunks(httpx.AsyncByteStream):
    """Passes the body on, with a call between chunks: by then every whole frame has been parsed."""

    def __init__(self, body: httpx.AsyncByteStream, between: Callable[[int], Awaitable[None]]) -> None:
        self._body, self._between = body, between

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._body:
            yield chunk
            await self._between(len(chunk))

    async def aclose(self) -> None:
        await self._body.aclose()


async def read_stream(
    client: Client,
    session_id: str,
    thread_id: str | None = None,
    *,
    on_open: Callable[[], Awaitable[None]],
    on_batch: Callable[[list[Json]], Awaitable[None]],
    previews: bool = False,
) -> None:
    """Read until the stream ends. Any end is a drop, whether this returns or raises."""
    batch: list[Json] = []
    unframed = 0

    async def pass_on(size: int) -> None:
        nonlocal batch, unframed
        unframed += size
        if unframed > MAX_EVENT_BYTES:
            raise TooLarge(
                f"an event on the stream is larger than the limit of {MAX_EVENT_BYTES // 2**20} MB"
            )
        if batch:
            full, batch = batch, []
            await on_batch(full)

    async with client.open(
        "GET",
        path_of("sessions", session_id, *(("threads", thread_id) if thread_id else ("events",)), "stream"),
        query={"event_deltas[]": "agent.message"} if previews else None,
        # Compression would carry an endless line past the limit.
        headers={"accept": "text/event-stream", "accept-encoding": "identity", "cache-control": "no-store"},
        read_timeout=_SILENT_SOCKET,
    ) as response:
        is_plain = response.headers.get("content-encoding", "identity") == "identity"
        if not (is_plain and "text/event-stream" in response.headers.get("content-type", "")):
            raise Transient("the reply is not a plain event stream")
        response.stream = _Chunks(cast(httpx.AsyncByteStream, response.stream), pass_on)
        await on_open()
        hide_key = client.service.hide_key_in_data
        async for frame in EventSource(response).aiter_sse():
            unframed = 0
            if frame.event == "ping" or not frame.data:
                continue
            try:
                event = decode(hide_key(frame.data))
            except TooDeep as error:
                raise TooLarge(f"cannot read an event on the stream: {error}") from None
            except ValueError:
                break
            # If the cause lasts, the requests that follow a drop will meet it too, and with a status.
            if frame.event == "error" or type(event) is not dict or event.get("type") == "error":
                break
            if event.get("type") != "ping":
                batch.append(event)
        await pass_on(0)
