"""The small block that a wait keeps up to date on a terminal."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from donewatch.cli.output import spending
from donewatch.looks import LOOKS
from donewatch.text import count, one_line
from donewatch.verdict import State

if TYPE_CHECKING:
    from donewatch.cli.progress import SessionProgress

_MAX_ROWS = 8
_MAX_RUNS = 3


class LiveBlock:
    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._live: Live | None = None

    def draw(self, sessions: list[SessionProgress], elapsed: str) -> None:
        if not sessions:
            return
        lines = _one(sessions[0], elapsed) if len(sessions) == 1 else _several(sessions, elapsed)
        if self._live is None:
            self._live = Live(
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        self._live.update(Group(*lines), refresh=True)

    def clear(self) -> None:
        live, self._live = self._live, None
        if live:
            with suppress(OSError):
                live.stop()

    @contextmanager
    def cleared(self) -> Iterator[None]:
        """The next repaint brings the block back, below what was written."""
        self.clear()
        yield


def _line(*parts: str | tuple[str, str]) -> Text:
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")


def _state(session: SessionProgress) -> list[str | tuple[str, str]]:
    if session.verdict is None:
        events = len(session.job.monitor.state.history.positions)
        return [
            ("○ reading" if events else "○ connecting", "dim"),
            f"  {count(events, 'event')}" if events else "",
        ]
    symbol, colour = LOOKS[session.verdict.state]
    return [(f"{symbol} {session.verdict.state}", f"bold {colour}"), "  ", one_line(session.verdict.summary)]


def _one(session: SessionProgress, elapsed: str) -> Iterator[RenderableType]:
    yield _line(*_state(session))
    monitor, verdict = session.job.monitor, session.verdict
    if verdict:
        if verdict.state is State.BLOCKED and verdict.blockers:
            yield Text(f"  {one_line(verdict.blockers[0].message)}")
        for run in [run for run in verdict.runs if run.status != "ended"][:_MAX_RUNS]:
            yield _line(
                "  ",
                one_line(f"run {run.name or run.id}: {run.status}{f', {run.phase}' if run.phase else ''}"),
            )
        if children := sum(thread.is_child for thread in monitor.state.ledger.threads.by_id.values()):
            working = sum(blocker.kind in ("thread", "advisor") for blocker in verdict.blockers)
            failed = sum(warning.kind == "thread_failed" for warning in verdict.warnings)
            yield _line(f"  threads: {working:,} working, {failed:,} failed, {children:,} in all")
    if session.task:
        what, done, total = session.task
        row = Table.grid(padding=(0, 1))
        row.add_row(f"  {what}", ProgressBar(total, done, width=30), f"{done:,} of {total:,}")
        yield row
    trouble = monitor.client.trouble
    connection = one_line(f"{monitor.feed.connection}: {trouble}") if trouble else monitor.feed.connection
    if monitor.client.queued_reads and not trouble:
        connection = "pacing reads"
    facts = " · ".join(filter(None, [spending(verdict) if verdict else None, elapsed, session.session_id]))
    yield _line((f"  {facts} · ", "dim"), (connection, "yellow" if trouble else "dim"))


def _several(sessions: list[SessionProgress], elapsed: str) -> Iterator[RenderableType]:
    states = Counter(session.verdict.state if session.verdict else "connecting" for session in sessions)
    urgent_first = sorted(sessions, key=lambda one: not (one.verdict and one.verdict.state is State.BLOCKED))
    for session in urgent_first[:_MAX_ROWS]:
        is_stale = session.job.monitor.feed.connection == "reconnecting"
        yield _line(
            f"{session.session_id}  ", ("reconnecting  " if is_stale else "", "yellow"), *_state(session)
        )
    tally = ", ".join(f"{number} {state}" for state, number in states.most_common())
    yield _line((f"{count(len(sessions), 'session')} left: {tally} · {elapsed}", "dim"))
