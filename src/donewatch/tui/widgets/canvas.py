"""The base of every widget: paint the visible lines, and repaint only those that changed."""

from itertools import zip_longest
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from donewatch.tui.drawing.ink import BLANK, FAINT, clip, column, line

_WHEEL = 3


class Canvas(Widget):
    ALLOW_SELECT = False
    hugs_content = False
    """Whether its height follows what it paints."""

    def __init__(self) -> None:
        super().__init__()
        self._painted: list[Strip] = []

    def paint(self, width: int, height: int) -> list[Strip]:
        raise NotImplementedError

    def sync(self) -> None:
        width, height = self.size
        if not width:
            return
        painted = [clip(strip, width) for strip in self.paint(width, height)]
        if self.hugs_content and len(painted) != height:
            self.styles.height = len(painted)
        for y, (old, new) in enumerate(zip_longest(self._painted, painted)):
            if old != new:
                self.refresh(Region(0, y, width, 1))
        self._painted = painted

    def on_resize(self) -> None:
        self.sync()

    def render_line(self, y: int) -> Strip:
        strip = self._painted[y] if y < len(self._painted) else BLANK
        return column(strip, self.size.width).apply_style(self.rich_style)


class Pane(Canvas, can_focus=True):
    """A canvas that scrolls. A `ScrollView` would lay the screen out anew each time its content grew."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "move(1)", show=False),
        Binding("k,up", "move(-1)", show=False),
        Binding("pagedown,ctrl+f", "page(1)", show=False),
        Binding("pageup,ctrl+b", "page(-1)", show=False),
        Binding("g,home", "first", show=False),
        Binding("G,end", "last", show=False),
    ]
    can_filter = False
    filter_text = ""

    @property
    def words(self) -> list[str]:
        return self.filter_text.lower().split()

    @property
    def selected_id(self) -> str | None:
        return None

    def set_filter(self, text: str) -> None:
        self.filter_text = text
        self.sync()

    def move(self, lines: int) -> None:
        """Subclasses keep within their own bounds."""

    def action_move(self, lines: int) -> None:
        self.move(lines)
        self.sync()

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height - 2))

    def action_first(self) -> None:
        self.action_move(-(2**31))

    def action_last(self) -> None:
        self.action_move(2**31)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.action_move(_WHEEL)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.action_move(-_WHEEL)


def with_scrollbar(lines: list[Strip], width: int, top: int, total: int) -> list[Strip]:
    """The lines leave the last column free for it."""
    height = len(lines)
    if total <= height:
        return lines
    size = max(1, height * height // total)
    start = round(top / (total - height) * (height - size))
    return [
        line(column(strip, width - 1), ("▐", FAINT)) if start <= y < start + size else strip
        for y, strip in enumerate(lines)
    ]
