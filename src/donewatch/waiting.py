"""The library's ways to wait on one session."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, replace
from typing import Unpack

from donewatch.api.service import Access, Service
from donewatch.errors import Undetermined, WaitTimeout
from donewatch.events.wire import Json
from donewatch.job import Job, Mode
from donewatch.monitor.journal import Observer
from donewatch.plan import Options, Plan, access_in, options_from
from donewatch.settings import session_id_in
from donewatch.state.session import is_note
from donewatch.tasks import blocking, cancel
from donewatch.verdict import State, Verdict
lazy from donewatch.events.catalogue import Event, parse_event

_BACKLOG = 2000


def new_job(session: str, options: Options, mode: Mode = "wait", observers: Iterable[Observer] = ()) -> Job:
    session_id, plan = session_id_in(session), Plan(options)
    return Job(Service(**access_in(options)), session_id, plan, mode, observers)


def raise_unless_answered(job: Job, verdict: Verdict) -> Verdict:
    if job.error:
        if isinstance(job.error, Undetermined):
            job.error.verdict = verdict
        raise job.error
    if job.timed_out:
        raise WaitTimeout(verdict)
    return verdict


async def wait_async(session: str, **options: Unpack[Options]) -> Verdict:
    """Wait until the session's work is over, and return the verdict, whether or not that is `done`.

    A time limit raises `WaitTimeout`. If we cannot find out, a subclass of `Undetermined` is raised.
    """
    job = new_job(session, options)
    return raise_unless_answered(job, await job.run())


async def status_async(session: str, *, after: str | None = None, **access: Unpack[Access]) -> Verdict:
    """The verdict now."""
    job = new_job(session, options_from(access, after=after), "status")
    return raise_unless_answered(job, await job.run())


wait = blocking(wait_async)
status = blocking(status_async)


@dataclass(frozen=True, slots=True)
class Update:
    raw: Json | None
    """The event as the service sent it. None when the verdict changed without one."""
    verdict: Verdict

    @property
    def event(self) -> Event | None:
        return None if self.raw is None else parse_event(self.raw)


class _Updates(Observer):
    """Pairs events with verdicts. The newest event is held back, so that a final verdict comes with it."""

    job: Job

    def __init__(self) -> None:
        self.ready: deque[Update] = deque()
        self.has_news, self.has_room = asyncio.Event(), asyncio.Event()
        self._held: Json | None = None
        self._told: tuple[State, str] | None = None

    def on_records(self, records: list[Json]) -> None:
        if events := [record for record in records if not is_note(record)]:
            earlier, self._held = ([self._held] if self._held else []) + events[:-1], events[-1]
            verdict = self.job.monitor.state.verdict(self.job.monitor.journal.now(), is_confirmed=False)
            if verdict.state.is_final:
                verdict = replace(verdict, state=State.WORKING)
            self.ready.extend(Update(event, verdict) for event in earlier)
            self.has_news.set()

    def on_verdict(self, verdict: Verdict) -> None:
        if self._held or (verdict.state, verdict.reason) != self._told:
            self.ready.append(Update(self._held, verdict))
            self._held, self._told = None, (verdict.state, verdict.reason)
            self.has_news.set()

    def on_conclusion(self, verdict: Verdict) -> None:
        self.on_verdict(verdict)

    async def until_ready(self) -> None:
        if len(self.ready) > _BACKLOG:
            self.has_room.clear()
            await self.has_room.wait()


async def follow(session: str, **options: Unpack[Options]) -> AsyncIterator[Update]:
    """Every event, from the first, with the verdict so far. It ends, and raises, as `wait` does."""
    updates = _Updates()
    job = updates.job = new_job(session, options, observers=[updates])
    task = asyncio.create_task(job.run(), eager_start=True)
    task.add_done_callback(lambda _: updates.has_news.set())
    try:
        while updates.ready or not task.done():
            if updates.ready:
                yield updates.ready.popleft()
            else:
                updates.has_room.set()
                updates.has_news.clear()
                await updates.has_news.wait()
        raise_unless_answered(job, task.result())
    except GeneratorExit:
        job.stops_if_cancelled = False
        raise
    finally:
        await cancel(task)
