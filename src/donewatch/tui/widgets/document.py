"""Text that is shown whole, however long it is."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from textual.message import Message
from textual.strip import Strip

from donewatch.text import count
from donewatch.tui.drawing.ink import ALERT, FAINT, Part, line
from donewatch.tui.widgets.canvas import Pane, with_scrollbar


class Document(Pane):
    class Read(Message):
        """Its last line is on screen for the first time."""

    def __init__(
        self, lay_out: Callable[[int], Sequence[Part]], most: Callable[[], int] | None = None
    ) -> None:
        """`lay_out` gives the lines for a width. With `most`, it takes only the height that they need."""
        super().__init__()
        self._lay_out, self._most = lru_cache(maxsize=1)(lay_out), most
        self.hugs_content = most is not None
        self._top = 0
        self.was_read = False

    def move(self, lines: int) -> None:
        self._top += lines

    def paint(self, width: int, height: int) -> list[Strip]:
        rows = self._lay_out(width - 1)
        height = max(2, self._most()) if self._most else height
        is_cut = len(rows) > height
        room = height - is_cut
        self._top = max(0, min(self._top, len(rows) - room))
        shown = with_scrollbar(
            [line(row) for row in rows[self._top : self._top + room]], width, self._top, len(rows)
        )
        below = max(0, len(rows) - room - self._top)
        if not (below or self.was_read):
            self.was_read = True
            self.post_message(self.Read())
        if is_cut:
            shown.append(
                line((f"↓ {count(below, 'more line')}", f"bold {ALERT}") if below else ("the end", FAINT))
            )
        return shown
