"""One thread's own events, fetched only while this screen is open."""

from donewatch.errors import Undetermined
from donewatch.events.shapes import PREVIEW_TYPES
from donewatch.events.wire import Json
from donewatch.text import one_line
from donewatch.tui.drawing.looks import STATES
from donewatch.tui.model.playback import Playback
from donewatch.tui.model.subject import Subject
from donewatch.tui.model.transcript import Transcript
from donewatch.tui.screens.base import PaneScreen, Said
from donewatch.tui.screens.dialogs import Dialog, raw_json
from donewatch.tui.widgets.header import ThreadHeader
from donewatch.tui.widgets.log import EventLog
from donewatch.tui.widgets.messages import Messages
from donewatch.tui.widgets.rows import Opened
from donewatch.verdict import State


def event_dialog(log: EventLog, index: str) -> Dialog:
    event = log.transcript[int(index)]
    return Dialog(one_line(str(event.get("type"))), raw_json(event))


class ThreadScreen(PaneScreen):
    def __init__(self, subject: Subject, thread_id: str) -> None:
        self.subject, self._child_id = subject, thread_id
        self._transcript = Transcript()
        self._events = EventLog(subject, lambda: self._transcript)
        self._events.nothing = "Reading its events…"
        if isinstance(subject, Playback):
            self._events.nothing = (
                "The recording holds none of its own events so far. `record --threads` keeps them."
            )
        panes = {"Events": self._events, "Messages": Messages(subject, lambda: self._transcript)}
        super().__init__(ThreadHeader(subject, thread_id), panes, thread_id)

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    async def _follow(self) -> None:
        try:
            await self.subject.follow_thread(self._child_id, self._take)
        except Undetermined as error:
            self._events.nothing = f"Cannot read its events: {error}"
            self.post_message(Said(self._events.nothing, STATES[State.FAILED]))

    def _take(self, events: list[Json]) -> None:
        self._transcript.add([event for event in events if event.get("type") not in PREVIEW_TYPES])
        self._transcript.preview([event for event in events if event.get("type") in PREVIEW_TYPES])
        self.subject.signals.changed.set()

    def on_opened(self, event: Opened) -> None:
        self.app.push_screen(event_dialog(self._events, event.target.id))
