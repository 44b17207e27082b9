"""Many sessions in one process, on one read budget."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Self, Unpack

from donewatch.api.service import Service
from donewatch.errors import UsageError
from donewatch.job import Job, Mode
from donewatch.monitor.journal import Observer
from donewatch.plan import Options, Plan, access_in
from donewatch.settings import session_id_in
from donewatch.tasks import cancel
from donewatch.verdict import Verdict


class Watcher:
    """Waits on sessions that are added and removed while it runs. It takes the options of `wait`.

    Nothing is raised for one session: a time limit gives its verdict so far, and an error `undetermined`.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._options, self._plan = options, Plan(options)
        self._service = Service(**access_in(options))
        self._jobs: dict[str, tuple[Job, asyncio.Task[Verdict]]] = {}
        """Each session until its verdict has been yielded."""
        self._tasks: set[asyncio.Task[Verdict]] = set()
        self._ended: asyncio.Queue[str] = asyncio.Queue()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind not in (asyncio.CancelledError, KeyboardInterrupt):
            for job, _task in self._jobs.values():
                job.stops_if_cancelled = False
        await cancel(*self._tasks)

    def add(self, session: str, **options: Unpack[Options]) -> None:
        """Start waiting on a session, unless that is under way. `options` go on top of the watcher's."""
        self.start(session, options)

    def start(
        self, session: str, options: Options, mode: Mode = "wait", observers: Iterable[Observer] = ()
    ) -> Job:
        session_id = session_id_in(session)
        if access_in(options):
            raise UsageError(f"{min(access_in(options))} is the same for all of a watcher's sessions")
        if session_id in self._jobs and (options.get("send") or options.get("after")):
            raise UsageError(f"{session_id} is still waited on; take its verdict or remove it first")
        if session_id not in self._jobs:
            plan = Plan(self._options | options) if options else self._plan
            job = Job(self._service, session_id, plan, mode, observers)
            # Eager, so that a job which is cancelled at once still cleans up after itself.
            task = asyncio.create_task(job.run(), eager_start=True)
            self._jobs[session_id] = (job, task)
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            task.add_done_callback(lambda _: self._ended.put_nowait(session_id))
        return self._jobs[session_id][0]

    def remove(self, session: str) -> None:
        """Stop waiting on a session. It gets no verdict, and is itself left alone."""
        if entry := self._jobs.pop(session_id_in(session), None):
            entry[0].stops_if_cancelled = False
            entry[1].cancel()

    def verdicts(self) -> dict[str, Verdict]:
        """How things stand with each session whose verdict has not been yielded."""
        return {session_id: job.monitor.verdict() for session_id, (job, _) in self._jobs.items()}

    async def as_completed(self) -> AsyncIterator[Verdict]:
        """Each verdict as it comes, until no session is left."""
        while self._jobs:
            session_id = await self._ended.get()
            if session_id in self._jobs and (task := self._jobs[session_id][1]).done():
                del self._jobs[session_id]
                yield task.result()
