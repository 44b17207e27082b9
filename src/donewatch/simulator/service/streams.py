"""One open event stream: framing, heartbeats, and the faults that strike in mid-stream."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress

from donewatch.clock import Clock
from donewatch.simulator.service.faults import STREAM_FAULTS, Cut, Fault
from donewatch.simulator.service.log import EventLog, Listener
from donewatch.simulator.service.refusal import Refusal
from donewatch.simulator.service.session import LiveSession
from donewatch.simulator.wire import encode

CHUNK_BYTES = 64 * 1024
FRAME_START = b"event: message\ndata: "
FRAME_END = b"\n\n"
HEARTBEAT = b": heartbeat\n\n"


class EventStream:
    def __init__(
        self, clock: Clock, heartbeat: float, next_fault: Callable[[frozenset[str]], Fault | None]
    ) -> None:
        self._clock = clock
        self._heartbeat = heartbeat
        self._next_fault = next_fault

    async def chunks(
        self, session: LiveSession, log: EventLog, previews: frozenset[str]
    ) -> AsyncGenerator[bytes]:
        listener = Listener(previews)
        with session._lock:
            log.listeners.append(listener)
            history = len(log.bodies)
            session._lock.notify_all()
        try:
            yield b": connected\n\n"
            async for chunk in self._feed(listener, log, history):
                yield chunk
        finally:
            with session._lock:
                log.listeners.remove(listener)

    async def _feed(self, listener: Listener, log: EventLog, history: int) -> AsyncGenerator[bytes]:
        fault, events_before_fault = None, 0
        survived: set[str] = set()
        while True:
            listener.news.clear()
            if fault is None and (fault := self._next_fault(STREAM_FAULTS - survived)):
                events_before_fault = fault.after
            if fault and events_before_fault <= 0 and (listener.pending or fault.kind != "cut_frame"):
                if fault.kind not in ("duplicates", "replay_history"):
                    async for chunk in self._break(fault, listener):
                        yield chunk
                    return
                if fault.kind == "replay_history":
                    listener.pending.extendleft(reversed(log.bodies[:history]))
                survived.add(fault.kind)
                fault = None
            elif listener.pending:
                bodies = _take(listener, events_before_fault if fault else None)
                events_before_fault -= len(bodies)
                if "duplicates" in survived:
                    bodies = [each for body in bodies for each in (body, body)]
                if bodies:
                    yield FRAME_START + (FRAME_END + FRAME_START).join(bodies) + FRAME_END
            elif listener.ended:
                return
            elif not await self._news(listener):
                yield HEARTBEAT

    async def _break(self, fault: Fault, listener: Listener) -> AsyncGenerator[bytes]:
        """The last that a stream sends. For `close`, that is nothing."""
        match fault.kind:
            case "cut":
                raise Cut
            case "cut_frame":
                yield FRAME_START + listener.pending[0][: len(listener.pending[0]) // 2]
                raise Cut
            case "error_frame":
                error = Refusal("A simulated failure of the stream.", fault.status or 529)
                yield b"event: error\ndata: " + encode(error.body("req_simulated")) + FRAME_END
            case "half_open":
                await asyncio.Event().wait()
            case "endless_line":
                yield FRAME_START + b'{"type":"agent.message","content":[{"type":"text","text":"'
                while True:
                    yield b"x" * CHUNK_BYTES
            case "heartbeats_only":
                while True:
                    listener.pending.clear()
                    await self._clock.sleep(self._heartbeat)
                    yield HEARTBEAT

    async def _news(self, listener: Listener) -> bool:
        """Wait for something to do. False if it is time for a heartbeat."""
        with suppress(TimeoutError):
            async with self._clock.timeout(self._heartbeat):
                return await listener.news.wait()
        return False


def _take(listener: Listener, most: int | None) -> list[bytes]:
    bodies: list[bytes] = []
    size = 0
    while listener.pending and size < CHUNK_BYTES and len(bodies) != most:
        bodies.append(listener.pending.popleft())
        size += len(bodies[-1]) + len(FRAME_START)
    return bodies
