"""One session, in six views."""

from collections.abc import Iterable

from textual.containers import Vertical
from textual.widget import Widget

from donewatch.state.calls import Wait
from donewatch.state.rules import WAITS_FOR
from donewatch.text import one_line
from donewatch.tui.drawing.ink import heading, line
from donewatch.tui.drawing.looks import WARNING
from donewatch.tui.model.census import Place
from donewatch.tui.model.subject import Subject
from donewatch.tui.screens.base import PaneScreen, Said
from donewatch.tui.screens.dialogs import Caption, Dialog, Layout, call_in_full
from donewatch.tui.screens.thread import ThreadScreen, event_dialog
from donewatch.tui.widgets.canvas import Pane
from donewatch.tui.widgets.header import SessionHeader
from donewatch.tui.widgets.lanes import Lanes
from donewatch.tui.widgets.log import EventLog
from donewatch.tui.widgets.messages import Messages
from donewatch.tui.widgets.overview import Overview
from donewatch.tui.widgets.plot import CostPlot
from donewatch.tui.widgets.rows import Opened
from donewatch.tui.widgets.tree import ThreadTree

_ROOM_FOR_TWO_COLUMNS = 150


class SessionScreen(PaneScreen):
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.overview, self._tree = Overview(subject), ThreadTree(subject)
        self._events = EventLog(subject, lambda: subject.transcript)
        panes = {
            "Overview": self.overview,
            "Threads": self._tree,
            "Events": self._events,
            "Timeline": Lanes(subject),
            "Cost": CostPlot(subject),
            "Messages": Messages(subject, lambda: subject.transcript),
        }
        self._glances = {"Cost": CostPlot(subject), "Events": EventLog(subject, lambda: subject.transcript)}
        self._side = Vertical(id="side")
        super().__init__(SessionHeader(subject), panes, subject.id)

    def beside(self) -> Iterable[Widget]:
        for title, pane in self._glances.items():
            pane.disabled = True
            self._side.compose_add_child(Caption(_titled(title)))
            self._side.compose_add_child(pane)
        return [self._side]

    def on_mount(self) -> None:
        self.run_worker(self.subject.read_threads())

    def on_resize(self) -> None:
        self.sync()

    def sync(self) -> None:
        self._side.display = self.pane is self.overview and self.app.size.width >= _ROOM_FOR_TWO_COLUMNS
        super().sync()
        for pane in self._glances.values() if self._side.display else ():
            pane.sync()

    def _go_to(self, pane: Pane, filter_text: str = "") -> None:
        self.action_show(self.panes.index(pane))
        pane.set_filter(filter_text)
        self.sync()

    def on_opened(self, event: Opened) -> None:
        kind, chosen = event.target
        match kind:
            case "call":
                if wait := self.find_wait(chosen):
                    self.open_call(wait)
            case "event":
                self.app.push_screen(event_dialog(self._events, chosen))
            case "thread" if self.subject.state.ledger.threads.is_primary(chosen):
                self._go_to(self._events)
            case "thread":
                self.app.push_screen(ThreadScreen(self.subject, chosen))
            case "threads":
                self._go_to(self._tree, chosen)
            case "events":
                self._go_to(self._events, chosen)
            case _:
                self._go_to(self._tree)
                self._tree.reveal(Place(kind, chosen))
                self.sync()

    def find_wait(self, call_id: str) -> Wait | None:
        wait = next((wait for wait in self.subject.waits if wait.call.id == call_id), None)
        if wait is None:
            self.post_message(Said("That call no longer waits. Nothing was sent.", WARNING))
            self.overview.select_first()
        return wait

    def open_call(self, wait: Wait) -> None:
        title = f"{one_line(wait.call.label)} waits for {WAITS_FOR[wait.kind]}"
        self.app.push_screen(Dialog(title, call_in_full(self.subject, wait.call), subject=self.subject))


def _titled(title: str) -> Layout:
    return lambda width: [line(" ", heading(title, width - 2))]
