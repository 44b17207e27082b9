"""The few things that we need of asyncio and it does not offer."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextvars import copy_context
from functools import wraps
from threading import Thread
from typing import Any
lazy from concurrent.futures import Future, ThreadPoolExecutor


async def cancel(*tasks: asyncio.Future[Any] | None) -> None:
    """Cancel tasks and wait until they are gone, whatever they end with."""
    started = [task for task in tasks if task]
    for task in started:
        task.cancel()
    await asyncio.gather(*started, return_exceptions=True)


async def together(*jobs: Awaitable[object]) -> None:
    """As a TaskGroup, but the first error comes out as itself, not in a group."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        await asyncio.gather(*tasks)
    finally:
        await cancel(*tasks)


async def for_each[T](items: Iterable[T], work: Callable[[T], Awaitable[object]], at_once: int) -> None:
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)

    await together(*(worker() for _ in range(at_once)))


async def call_user_code(function: Callable[[Any], Any], argument: object) -> Any:
    """Whatever it raises comes out as an ordinary error, unless it is we who are being cancelled."""
    try:
        is_async = inspect.iscoroutinefunction(function)
        result = function(argument) if is_async else await _in_own_thread(function, argument)
        return await result if inspect.isawaitable(result) else result
    except (asyncio.CancelledError, SystemExit) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise RuntimeError(repr(error)) from error


def _in_own_thread(function: Callable[[Any], Any], argument: object) -> Awaitable[Any]:
    """A daemon thread holds up neither the feed nor the wait's return."""
    outcome: Future[Any] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(argument))
            except BaseException as error:
                can_be_carried = isinstance(error, Exception) and not isinstance(error, StopIteration)
                outcome.set_exception(error if can_be_carried else RuntimeError(repr(error)))

    Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return asyncio.wrap_future(outcome)


def blocking[**P, T](function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The sync twin of an async function. It works inside a running loop too, as in a notebook."""

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        if asyncio._get_running_loop() is None:
            return asyncio.run(function(*args, **kwargs))
        runner = asyncio.Runner(loop_factory=asyncio.EventLoop)
        with ThreadPoolExecutor(1) as thread:
            loop = thread.submit(runner.get_loop).result()
            task = loop.create_task(function(*args, **kwargs))
            try:
                return thread.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)
                thread.submit(runner.close)

    run.__name__ = run.__qualname__ = function.__name__.removesuffix("_async")
    return run
