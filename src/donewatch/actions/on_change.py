"""Tells the user's command of each change of verdict. It can be slow or fail without harming the wait."""

import asyncio
from collections import deque

from donewatch.api.service import Service
from donewatch.events.wire import encode
from donewatch.log import log
from donewatch.monitor.journal import Observer
from donewatch.shell import Command
from donewatch.tasks import cancel
from donewatch.text import one_line
from donewatch.verdict import State, Verdict

# Commands run in order, but one that takes longer than this no longer holds up the next, or our exit.
_TURN = 2.0
_KILLED_AFTER = 60.0
_BACKLOG = 20


class OnChange(Observer):
    def __init__(self, command: str, service: Service) -> None:
        self._command, self._service = command, service
        self._state: State | None = None
        self._announced: set[str | None] = set()
        self._backlog: deque[Verdict] = deque(maxlen=_BACKLOG)
        self._worker: asyncio.Task[None] | None = None
        self._running: set[asyncio.Task[None]] = set()

    def on_verdict(self, verdict: Verdict) -> None:
        asking = {blocker.id for blocker in verdict.blockers if blocker.kind == "confirmation"}
        if verdict.state is self._state and asking <= self._announced:
            return
        self._state, self._announced = verdict.state, asking
        self._backlog.append(verdict)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())

    def on_conclusion(self, verdict: Verdict) -> None:
        self.on_verdict(verdict)

    async def aclose(self) -> None:
        """The last verdict is always delivered, to a command that may outlive us."""
        if self._worker:
            await asyncio.wait([self._worker], timeout=_TURN)
        await cancel(self._worker)
        if self._backlog:
            await asyncio.wait([self._start(self._backlog.pop())], timeout=_TURN / 2)
        await cancel(*self._running)

    async def _work(self) -> None:
        while self._backlog:
            await asyncio.wait([self._start(self._backlog.popleft())], timeout=_TURN)

    def _start(self, verdict: Verdict) -> asyncio.Task[None]:
        task = asyncio.create_task(self._run(verdict))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def _run(self, verdict: Verdict) -> None:
        variables = {"DONEWATCH_SESSION_ID": str(verdict.session_id), "DONEWATCH_STATE": verdict.state}
        try:
            command = Command(self._command, self._service, encode(verdict.to_dict()) + b"\n", variables)
        except OSError as error:
            log.warning("the --on-change command did not start: %s", error)
            return
        try:
            code = await asyncio.wait_for(command.exit_code(), _KILLED_AFTER)
        except TimeoutError:
            command.kill()
            code = await command.exit_code()
        finally:
            output = command.take_output()
        if code:
            log.warning("the --on-change command ended with %d: %s", code, one_line(output[-300:]))
        elif output:
            log.info("--on-change: %s", one_line(output[-300:]))
