"""The row of tabs, and the bottom line with the keys that work here or the latest notice."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from textual import events
from textual.message import Message
from textual.strip import Strip

from donewatch.text import one_line
from donewatch.tui.drawing.ink import ACCENT, joined, line, spread, wrapped
from donewatch.tui.drawing.looks import Look
from donewatch.tui.widgets.canvas import Canvas

# These stay in sight, however many others give way.
_LAST_KEYS = ("back", "help", "quit")


class Notice(NamedTuple):
    look: Look
    text: str
    until: float


class TabBar(Canvas):
    class Clicked(Message):
        def __init__(self, index: int) -> None:
            super().__init__()
            self.index = index

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.names, self.current = names, 0

    def paint(self, width: int, height: int) -> list[Strip]:
        tabs = [
            line((f" {number} {name} ", "bold reverse"))
            if number - 1 == self.current
            else line((f" {number}", ACCENT), f" {name} ")
            for number, name in enumerate(self.names, 1)
        ]
        return [line(*tabs)]

    def on_click(self, event: events.Click) -> None:
        end = self.gutter.left
        for index, name in enumerate(self.names):
            end += len(name) + 4
            if event.x < end:
                self.post_message(self.Clicked(index))
                return


class KeyBar(Canvas):
    """Textual's `Footer` mounts a widget for each key whenever the focus moves, and a keypress would wait."""

    hugs_content = True
    notice: Notice | None = None
    filter_text = ""

    def paint(self, width: int, height: int) -> list[Strip]:
        shown = {
            binding.description: line(
                (self.app.get_key_display(binding), f"bold {ACCENT}"), f" {binding.description}"
            )
            for _, binding, is_enabled, _ in self.screen.active_bindings.values()
            if binding.show and is_enabled
        }
        last = joined([shown.pop(name) for name in _LAST_KEYS if name in shown], "  ")
        keys = [line((f" /{one_line(self.filter_text, 32)} ", "reverse"))] if self.filter_text else []
        for key in shown.values():
            if joined([*keys, key, last], "  ").cell_length <= width:
                keys.append(key)
        return [*self._notice_lines(width), spread(joined(keys, "  "), last, width)]

    def _notice_lines(self, width: int) -> list[Strip]:
        if self.notice is None or self.notice.until < time.monotonic():
            return []
        first, *rest = wrapped(self.notice.text, width - 2, 4)
        return [line(self.notice.look(), (first, "bold")), *(line("  ", (row, "bold")) for row in rest)]
