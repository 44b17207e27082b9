"""What every full screen has: panes behind tabs, a filter, and the bar of keys."""

import time
from collections.abc import Iterable, Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input

from donewatch.tui.drawing.looks import STATES, Look
from donewatch.tui.widgets.bars import KeyBar, Notice, TabBar
from donewatch.tui.widgets.canvas import Canvas, Pane
from donewatch.verdict import State

_NOTICE_SECONDS = 8.0


class Said(Message):
    """A sentence for the bottom of whichever screen is on top."""

    def __init__(self, text: str, look: Look = STATES[State.DONE], seconds: float = _NOTICE_SECONDS) -> None:
        super().__init__()
        self.notice = Notice(look, text, time.monotonic() + seconds)


class PaneScreen(Screen[None]):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", "filter", tooltip="Filter the rows"),
        Binding("escape", "back", "back", key_display="esc"),
        Binding("c,y", "copy", show=False, tooltip="Copy the selected id"),
        Binding("right_square_bracket,tab", "turn(1)", show=False),
        Binding("left_square_bracket,shift+tab", "turn(-1)", show=False),
        *(Binding(str(index + 1), f"show({index})", show=False) for index in range(6)),
    ]

    def __init__(self, header: Canvas | None, panes: Mapping[str, Pane], own_id: str | None = None) -> None:
        super().__init__()
        self._header, self._own_id = header, own_id
        self.panes, self.tabs, self.keys = list(panes.values()), TabBar(list(panes)), KeyBar()
        self._filter = Input(
            placeholder="words to look for; enter keeps them, esc clears", compact=True, id="filter"
        )

    @property
    def pane(self) -> Pane:
        return self.panes[self.tabs.current]

    def beside(self) -> Iterable[Widget]:
        return ()

    def compose(self) -> ComposeResult:
        if self._header:
            yield self._header
        if len(self.panes) > 1:
            yield self.tabs
        for pane in self.panes[1:]:
            pane.display = False
        yield Horizontal(*self.panes, *self.beside(), id="panes")
        self._filter.display = self._filter.cursor_blink = False
        yield self._filter
        yield self.keys

    def on_mount(self) -> None:
        self.set_focus(self.pane)

    def on_screen_resume(self) -> None:
        self.sync()

    def sync(self) -> None:
        self.keys.filter_text = "" if self._filter.display else self.pane.filter_text
        for canvas in (self._header, self.tabs, self.pane, self.keys):
            if canvas and canvas.is_mounted:
                canvas.sync()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "filter":
            return self.pane.can_filter
        if action == "back":
            # The app's own blank screen lies under the first of ours.
            return bool(self._filter.display or self.pane.filter_text) or self in self.app.screen_stack[2:]
        return True

    def action_show(self, index: int) -> None:
        if index < len(self.panes):
            self.tabs.current = index
            self.pane.display = True
            self.set_focus(self.pane)
            for other in (self._filter, *self.panes):
                other.display = other is self.pane
            self.sync()

    def action_turn(self, step: int) -> None:
        self.action_show((self.tabs.current + step) % len(self.panes))

    def on_tab_bar_clicked(self, event: TabBar.Clicked) -> None:
        self.action_show(event.index)

    def action_filter(self) -> None:
        with self._filter.prevent(Input.Changed):
            self._filter.value = self.pane.filter_text
        self._filter.display = True
        self.set_focus(self._filter)
        self.sync()

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._filter.display:
            self.pane.set_filter(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.action_show(self.tabs.current)

    def action_back(self) -> None:
        if self._filter.display or self.pane.filter_text:
            self.pane.set_filter("")
            self.action_show(self.tabs.current)
        else:
            self.app.pop_screen()

    def action_copy(self) -> None:
        if chosen := self.pane.selected_id or self._own_id:
            self.app.copy_to_clipboard(str(chosen))
            self.post_message(Said(f"Copied {chosen}"))
