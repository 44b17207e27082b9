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
            # That name is the default, and without its line the parser has a third less to do.
            yield chunk.replace(b"\n\nevent: message\n", b"\n\n")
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
    frames: list[str] = []
    unframed = 0

    async def pass_on(size: int) -> None:
        nonlocal unframed
        unframed += size
        if frames:
            events = _decoded(frames, client)
            frames.clear()
            await on_batch(events)
        elif unframed > MAX_EVENT_BYTES:
            raise TooLarge(
                f"an event on the stream is larger than the limit of {MAX_EVENT_BYTES // 2**20} MB"
            )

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
        async for frame in EventSource(response).aiter_sse():
            unframed, name = 0, frame.event
            if name == "error":
                # If the cause lasts, the requests that follow a drop will meet it too, and with a status.
                break
            if name != "ping" and (data := frame.data):
                frames.append(data)
        await pass_on(0)


def _decoded(frames: list[str], client: Client) -> list[Json]:
    """One call for all the frames, which is twice as fast. If one is broken, the list has them all."""
    try:
        events = decode(client.service.hide_key_in_data(f"[{','.join(frames)}]"))
    except TooDeep as error:
        raise TooLarge(f"cannot read an event on the stream: {error}") from None
    except ValueError:
        events = []
    if len(events) == len(frames) and set(map(type, events)) == {dict}:
        kinds = [event.get("type") for event in events]
        if "error" not in kinds:
            return [event for event in events if event.get("type") != "ping"] if "ping" in kinds else events
    raise Transient("the stream sent an error, or something that is not an event")
