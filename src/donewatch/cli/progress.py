"""What a wait shows on stderr while it lasts: a live block on a terminal, plain lines in a log."""

import asyncio
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from donewatch.cli.output import Screen, remark, spending
from donewatch.events.wire import Json
from donewatch.job import Job
from donewatch.monitor.journal import Observer
from donewatch.text import count, duration
from donewatch.verdict import State, Verdict
lazy from donewatch.cli.live import LiveBlock

_SIGN_OF_LIFE = 60.0
_REPAINT = 0.25
_TASK_LINE_EVERY = 10.0
_CONNECTION = {
    "live": "the stream is live again",
    "reconnecting": "reconnecting",
    "polling": "no stream; following on lists",
}


def is_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


class SessionProgress(Observer):
    job: Job

    def __init__(self, progress: Progress, session_id: str) -> None:
        self.session_id = session_id
        self.verdict: Verdict | None = None
        self.task: tuple[str, int, int] | None = None
        self._progress = progress
        self._shown: object = None
        self._connection: str | None = None
        self._task_line_time = 0.0

    def on_records(self, records: list[Json]) -> None:
        if self._progress.reports_changes and records[0].get("type") == "donewatch.connection":
            before, self._connection = self._connection, records[0]["state"]
            if before or self._connection != "live":
                cause = f": {trouble}" if (trouble := self.job.monitor.client.trouble) else ""
                self._progress.line(f"{self.session_id} {_CONNECTION[records[0]['state']]}{cause}")

    def on_verdict(self, verdict: Verdict) -> None:
        self.verdict = verdict
        calls = [blocker for blocker in verdict.blockers if blocker.kind == verdict.reason]
        waiting = [call.id for call in calls] if verdict.state is State.BLOCKED else None
        change = (verdict.state, verdict.reason, verdict.runs, waiting)
        if change != self._shown and self._progress.reports_changes:
            self._shown = change
            call_id = f" [{waiting[0]}]" if waiting and waiting[0] else ""
            self._progress.line(self.description + call_id)

    def on_progress(self, what: str, done: int, total: int) -> None:
        self.task = (what, done, total) if done < total else None
        if self.task and time.monotonic() > self._task_line_time + _TASK_LINE_EVERY:
            self._task_line_time = time.monotonic()
            self._progress.line(f"{self.session_id} {what}: {done:,} of {total:,}")

    def on_conclusion(self, verdict: Verdict) -> None:
        self._progress.sessions.pop(self.session_id, None)

    @property
    def description(self) -> str:
        if self.verdict is None:
            events = count(len(self.job.monitor.state.history.positions), "event")
            return f"{self.session_id} {self.job.monitor.feed.connection}, {events} read"
        cost = f" ({spent})" if (spent := spending(self.verdict)) else ""
        return f"{self.session_id} {self.verdict.state}: {self.verdict.summary}{cost}"


class Progress:
    def __init__(self, reports_changes: bool = True, is_plain: bool = False) -> None:
        self.sessions: dict[str, SessionProgress] = {}
        self.reports_changes = reports_changes
        self._is_plain = is_plain or not is_terminal()
        self._started = self._last_line = time.monotonic()

    def observer(self, session_id: str) -> SessionProgress:
        return self.sessions.setdefault(session_id, SessionProgress(self, session_id))

    def line(self, text: str) -> None:
        if self._is_plain:
            self._last_line = time.monotonic()
            minutes, seconds = divmod(int(self._last_line - self._started), 60)
            remark(f"[{minutes // 60}:{minutes % 60:02}:{seconds:02}] {text}")

    @contextmanager
    def showing(self) -> Iterator[None]:
        # A quick verdict never needs the block, and so never loads rich.
        block: LiveBlock | None = None

        async def show() -> None:
            nonlocal block
            while self._is_plain:
                await asyncio.sleep(self._last_line + _SIGN_OF_LIFE - time.monotonic())
                if self.sessions and time.monotonic() >= self._last_line + _SIGN_OF_LIFE - 0.01:
                    first, *others = self.sessions.values()
                    self.line(f"still waiting on {len(others) + 1} sessions" if others else first.description)
                elif not self.sessions:
                    self._last_line = time.monotonic()
            while True:
                await asyncio.sleep(_REPAINT)
                block = block or LiveBlock()
                Screen.clear_for_writing = block.cleared
                with suppress(OSError):
                    block.draw(list(self.sessions.values()), duration(time.monotonic() - self._started))

        task = asyncio.create_task(show())
        try:
            yield
        finally:
            task.cancel()
            if block:
                block.clear()
