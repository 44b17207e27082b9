"""The event log. It follows the newest event until the cursor is moved off it."""

import asyncio
from array import array
from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.strip import Strip

from donewatch.events.wire import Json, stamp_seconds
from donewatch.text import count, one_line
from donewatch.tui.drawing.gist import event_gist, event_mark
from donewatch.tui.drawing.ink import ALERT, FAINT, GOOD, column, joined, line, spread, time_of_day
from donewatch.tui.drawing.looks import thread_name
from donewatch.tui.drawing.sections import Target
from donewatch.tui.model.subject import Subject
from donewatch.tui.model.transcript import Transcript
from donewatch.tui.widgets.rows import Rows

_MOST_DRAWN = 1000
_MOST_WRAPPED = 6


class EventLog(Rows[int]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "JSON"),
        Binding("s", "toggle_follow", "follow", tooltip="Follow the newest event, or pause"),
        Binding("t", "toggle_times", "times", tooltip="Show or hide the times"),
        Binding("w", "toggle_wrap", "wrap", tooltip="Wrap long lines, or cut them"),
    ]
    nothing = "No events yet."

    def __init__(self, subject: Subject, transcript: Callable[[], Transcript]) -> None:
        """A replay that is sought backwards begins a new transcript, so it is asked for each time."""
        super().__init__()
        self.subject, self._current_transcript = subject, transcript
        self.transcript = transcript()
        self._paused_at: int | None = None
        self._shows_times = True
        self._matches, self._searched = array("L"), 0
        self._is_searching = False
        self._drawn: dict[int, Strip] = {}

    @property
    def selected_id(self) -> str | None:
        return None if self.selected is None else self.transcript[self.selected].get("id")

    def set_filter(self, text: str) -> None:
        self._matches, self._searched, self._paused_at = array("L"), 0, None
        super().set_filter(text)

    def collect(self, width: int) -> Sequence[int]:
        if (transcript := self._current_transcript()) is not self.transcript:
            self.transcript, self._drawn = transcript, {}
            self._matches, self._searched, self._paused_at = array("L"), 0, None
        if not self.words:
            return range(len(transcript))
        if self._searched < len(transcript) and not self._is_searching:
            self._is_searching = True
            self.run_worker(self._search())
        return self._matches

    async def _search(self) -> None:
        while (
            self.words
            and self._searched < len(self.transcript)
            and self.transcript is self._current_transcript()
        ):
            found, self._searched = self.transcript.search(self.words, self._searched)
            self._matches.extend(found)
            self.subject.signals.changed.set()
            # A real pause: a key takes many turns of the loop to reach the screen.
            await asyncio.sleep(0.002)
        self._is_searching = False

    def locate(self) -> int:
        return len(self.rows) if self._paused_at is None else self.cursor

    def move(self, lines: int) -> None:
        super().move(lines)
        if self.cursor >= len(self.rows) - 1:
            self._paused_at = None
        elif self._paused_at is None:
            self._paused_at = len(self.rows)

    def action_toggle_follow(self) -> None:
        self._paused_at = len(self.rows) if self._paused_at is None else None
        self.sync()

    def action_toggle_times(self) -> None:
        self._shows_times, self._drawn = not self._shows_times, {}
        self.sync()

    def action_toggle_wrap(self) -> None:
        self.tallest = _MOST_WRAPPED if self.tallest == 1 else 1
        self.sync()

    def on_resize(self) -> None:
        self._drawn = {}

    def target(self, row: int) -> Target:
        return Target("event", str(row))

    def draw(self, row: int, width: int) -> Strip:
        if row not in self._drawn:
            if len(self._drawn) > _MOST_DRAWN:
                self._drawn = {}
            self._drawn[row] = self._describe(self.transcript[row], width)
        return self._drawn[row]

    def _describe(self, event: Json, width: int) -> Strip:
        time = stamp_seconds(event.get("processed_at"))
        symbol, style = event_mark(event)
        kind = one_line(str(event.get("type")), 60)
        return line(
            (f"{'queued' if time is None else time_of_day(time):8} ", FAINT) if self._shows_times else "",
            column((f"{symbol} {kind}", style), 35),
            joined([self._about(event), event_gist(event)]),
        )

    def _about(self, event: Json) -> Strip:
        """The thread, or the run and the phase, that an event names only by id."""
        for field in ("session_thread_id", "from_session_thread_id", "to_session_thread_id"):
            if isinstance(thread_id := event.get(field), str):
                return thread_name(self.subject, thread_id)
        run = self.subject.state.ledger.runs.get(str(event.get("workflow_run_id")))
        if run is None or "name" in event:
            return line()
        phase = run.phases.get(str(event.get("workflow_run_phase_id")))
        return joined([one_line(run.name or run.id), one_line(phase.label) if phase else ""])

    def foot(self, width: int) -> list[Strip]:
        total = count(len(self.transcript), "event")
        if self.words:
            searching = ", searching…" if self._searched < len(self.transcript) else ""
            total = f"{len(self.rows):,} of {total}{searching}"
        following = ("↓ following", GOOD)
        if self._paused_at is not None:
            following = (f"■ paused, {len(self.rows) - self._paused_at:,} new (G resumes)", ALERT)
        return [spread((f"{total} · times in UTC", FAINT), following, width)]
