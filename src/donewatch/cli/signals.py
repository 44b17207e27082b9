"""Runs a command's coroutine. A signal cancels it, so that it can say how things stand, and exits 128+n."""

import asyncio
import os
import signal
from collections.abc import Coroutine
from typing import Any

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
# A CI runner or `timeout` signals the process and its group, so one cancellation can arrive twice.
_SAME_CANCELLATION = 1.0


def run_until_signal(work: Coroutine[Any, Any, int]) -> int:
    received: list[tuple[int, float]] = []

    async def main() -> int:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)

        def on_signal(number: int) -> None:
            received.append((number, loop.time()))
            if len(received) == 1:
                task.cancel()
            elif (
                number == received[0][0] == signal.SIGINT
                and loop.time() > received[0][1] + _SAME_CANCELLATION
            ):
                os._exit(128 + number)

        for number in _SIGNALS:
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, lambda number, _: loop.call_soon_threadsafe(on_signal, number))
        try:
            return await task
        except asyncio.CancelledError:
            return 128 + received[0][0]
        finally:
            for number in _SIGNALS:
                signal.signal(number, signal.SIG_DFL)

    return asyncio.run(main())
