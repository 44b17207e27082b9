"""The conversation. Its height is unknown until all is rendered, so it scrolls from a message, not a line."""

from collections.abc import Callable
from typing import NamedTuple

from textual.strip import Strip

from donewatch.events.wire import Json, stamp_seconds, text_of
from donewatch.tui.drawing.ink import (
    ACCENT,
    BLANK,
    FAINT,
    GOOD,
    PAUSED,
    clip,
    heading,
    joined,
    line,
    time_of_day,
)
from donewatch.tui.drawing.looks import thread_name
from donewatch.tui.drawing.prose import prose
from donewatch.tui.model.subject import Subject
from donewatch.tui.model.transcript import Transcript
from donewatch.tui.widgets.canvas import Pane

_WIDEST = 110


class Spot(NamedTuple):
    message: int
    line: int


class Messages(Pane):
    def __init__(self, subject: Subject, transcript: Callable[[], Transcript]) -> None:
        super().__init__()
        self.subject, self._transcript = subject, transcript
        self._top: Spot | None = None
        """None while it follows the end."""

    @property
    def _count(self) -> int:
        transcript = self._transcript()
        return len(transcript.messages) + bool(transcript.draft)

    def paint(self, width: int, height: int) -> list[Strip]:
        if not self._count:
            return [line(" ", ("No messages yet.", FAINT))]
        index, skipped = min(self._top or self._end(), self._end())
        lines = self._lines(index)[skipped:]
        while len(lines) < height and (index := index + 1) < self._count:
            lines += self._lines(index)
        return [line(" ", clip(strip, width - 2)) for strip in lines[:height]]

    def move(self, lines: int) -> None:
        if self._count:
            end = self._end()
            top = self._shifted(self._top or end, lines)
            self._top = top if top < end else None

    def action_first(self) -> None:
        self._top = Spot(0, 0)
        self.sync()

    def action_last(self) -> None:
        self._top = None
        self.sync()

    def _end(self) -> Spot:
        """The top of the last screenful."""
        return self._shifted(Spot(self._count, 0), -self.size.height - 1)

    def _shifted(self, spot: Spot, lines: int) -> Spot:
        index, offset = min(spot.message, self._count), spot.line + lines
        while offset < 0 and index > 0:
            index -= 1
            offset += len(self._lines(index))
        while index < self._count - 1 and offset >= (length := len(self._lines(index))):
            index, offset = index + 1, offset - length
        return Spot(index, max(offset, 0))

    def _lines(self, index: int) -> list[Strip]:
        transcript, width = self._transcript(), min(self.size.width - 2, _WIDEST)
        if index == len(transcript.messages):
            title, text = heading(("Agent", f"bold {ACCENT}"), width, ("writing…", ACCENT)), transcript.draft
        else:
            event = transcript[transcript.messages[index]]
            time = stamp_seconds(event.get("processed_at"))
            when = joined(
                [
                    (f"{index + 1:,} of {self._count:,}", FAINT),
                    (time_of_day(time) if time else "queued", FAINT),
                ]
            )
            title = heading(self._speaker(event), width, when)
            text = text_of(event.get("content")) or str(event.get("description") or "(no text)")
        return [title, *(line("  ", row) for row in prose(text, width - 2)), BLANK]

    def _speaker(self, event: Json) -> tuple[str, str]:
        match event["type"]:
            case "agent.message":
                return "Agent", f"bold {ACCENT}"
            case "agent.thread_message_received":
                sender = thread_name(self.subject, str(event.get("from_session_thread_id")))
                return f"From {sender.text}", f"bold {PAUSED}"
        return ("Outcome" if event["type"] == "user.define_outcome" else "User"), f"bold {GOOD}"
