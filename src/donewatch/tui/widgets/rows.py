"""A list of any length with a cursor that stays on its row as others come and go."""

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip

from donewatch.tui.drawing.ink import BLANK, FAINT, broken, column, line, restyled, wrapped
from donewatch.tui.drawing.sections import Target
from donewatch.tui.widgets.canvas import Pane, with_scrollbar


class Opened(Message):
    def __init__(self, target: Target) -> None:
        super().__init__()
        self.target = target


class Rows[Row](Pane):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "open", "open")]
    can_filter = True
    nothing = "Nothing yet."
    tallest = 1
    """How many lines a row may take."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[Row] = ()
        self.cursor = self.top = 0
        self.selected: Row | None = None
        self._row_at: dict[int, int] = {}

    def collect(self, width: int) -> Sequence[Row]:
        raise NotImplementedError

    def draw(self, row: Row, width: int) -> Strip:
        raise NotImplementedError

    def target(self, row: Row) -> Target | None:
        raise NotImplementedError

    def head(self, width: int) -> list[Strip]:
        return []

    def foot(self, width: int) -> list[Strip]:
        return []

    def highlight(self, row: Row, strip: Strip, width: int) -> Strip:
        return restyled(column(strip, width), "reverse")

    def locate(self) -> int:
        """Where the cursor belongs among the rows that were just collected."""
        rows, selected = self.rows, self.selected
        if selected is None or selected in rows[self.cursor : self.cursor + 1]:
            return self.cursor
        return rows.index(selected) if selected in rows else self.cursor

    @property
    def selected_id(self) -> str | None:
        target = None if self.selected is None else self.target(self.selected)
        return target.id if target else None

    def select(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.rows) - 1))
        self.selected = self.rows[self.cursor] if self.rows else None

    def move(self, lines: int) -> None:
        self.select(self.cursor + lines)

    def paint(self, width: int, height: int) -> list[Strip]:
        inner = width - 2
        self.rows = self.collect(inner)
        self.select(self.locate())
        head, foot = ([line(" ", strip) for strip in part] for part in (self.head(inner), self.foot(inner)))
        room = max(1, height - len(head) - len(foot))
        fewest = max(1, room // self.tallest)
        self.top = max(0, min(max(self.top, self.cursor - room + 1), self.cursor, len(self.rows) - fewest))
        drawn = [
            broken(self.draw(row, inner), inner, self.tallest)
            for row in self.rows[self.top : self.top + room]
        ]
        while self.top < self.cursor and sum(map(len, drawn[: self.cursor - self.top + 1])) > room:
            del drawn[0]
            self.top += 1
        shown = [(index, strip) for index, lines in enumerate(drawn, self.top) for strip in lines][:room]
        self._row_at = {y: index for y, (index, _) in enumerate(shown, len(head))}
        cursor = None if self.disabled else self.cursor
        body = [
            line(" ", self.highlight(self.rows[index], strip, inner) if index == cursor else strip)
            for index, strip in shown
        ]
        if not body:
            nothing = "Nothing matches the filter." if self.words else self.nothing
            body = [line(" ", (row, FAINT)) for row in wrapped(nothing, inner, room)]
        body += [BLANK] * (room - len(body))
        return head + with_scrollbar(body, width, self.top, len(self.rows)) + foot

    def action_open(self) -> None:
        if self.selected is not None and (target := self.target(self.selected)):
            self.post_message(Opened(target))

    def on_click(self, event: events.Click) -> None:
        if event.y in self._row_at:
            self.action_move(self._row_at[event.y] - self.cursor)
            if event.chain == 2:
                self.action_open()
