"""Boxes over a screen: something to read, or a question that comes before every write."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import Input

from donewatch.errors import UsageError
from donewatch.events.wire import Json
from donewatch.state.calls import Call
from donewatch.tui.drawing.gist import as_text
from donewatch.tui.drawing.ink import ACCENT, BAD, FAINT, Part, folded, joined, line, wrapped
from donewatch.tui.drawing.looks import thread_name
from donewatch.tui.model.subject import Subject
from donewatch.tui.widgets.canvas import Canvas
from donewatch.tui.widgets.document import Document

type Layout = Callable[[int], Sequence[Part]]

_LONGEST_COLOURED = 2000


class Caption(Canvas):
    hugs_content = True

    def __init__(self, lay_out: Layout) -> None:
        super().__init__()
        self._lay_out = lay_out

    def paint(self, width: int, height: int) -> list[Strip]:
        return [line(row) for row in self._lay_out(width)]


class Dialog(ModalScreen[str | None]):
    """Gives None unless it is confirmed; then what was typed, if it asks for anything."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss(None)"),
        Binding("enter", "confirm"),
        Binding("q", "app.quit"),
        # While the text field has the focus, these still scroll what it is about.
        Binding("down", "read(1)"),
        Binding("up", "read(-1)"),
        Binding("pagedown", "read(10)", priority=True),
        Binding("pageup", "read(-10)", priority=True),
    ]

    def __init__(
        self,
        title: str,
        body: Layout,
        *,
        subject: Subject | None = None,
        verb: str | None = None,
        asks_for: str | None = None,
        check: Callable[[str], object] = str,
        must_be_read: bool = False,
    ) -> None:
        super().__init__()
        self._heading, self._subject, self._verb, self._check = title, subject, verb, check
        self._complaint, self._must_be_read = "", must_be_read
        self._head, self._foot = Caption(self._head_lines), Caption(self._foot_lines)
        self._field = Input(placeholder=asks_for, compact=True) if asks_for else None
        self._body = Document(body, most=self._room)

    def compose(self) -> ComposeResult:
        with Vertical(classes="asks" if self._verb else ""):
            yield self._head
            yield self._body
            if self._field:
                self._field.cursor_blink = False
                yield self._field
            yield self._foot

    def on_mount(self) -> None:
        self.set_focus(self._field or self._body)

    def on_resize(self) -> None:
        self._body.sync()

    def on_document_read(self) -> None:
        self._foot.sync()

    @property
    def _is_unread(self) -> bool:
        return self._must_be_read and not self._body.was_read

    def _room(self) -> int:
        return self.app.size.height - 7 - 2 * bool(self._subject) - 2 * bool(self._field)

    def _head_lines(self, width: int) -> list[Part]:
        lines: list[Part] = [(self._heading, "bold")]
        if subject := self._subject:
            lines.append(line(("Session ", FAINT), joined([subject.id, subject.title[:200]])))
        return [*lines, ""]

    def _foot_lines(self, width: int) -> list[Part]:
        verb = "read on" if self._is_unread else self._verb
        keys = [("enter", verb), ("esc", "cancel")] if self._verb else [("esc", "close")]
        complaint = [(row, BAD) for row in wrapped(self._complaint, width, 2)]
        return [*complaint, joined([line((key, f"bold {ACCENT}"), f" {does}") for key, does in keys], "  ")]

    def action_read(self, lines: int) -> None:
        self._body.action_move(lines)

    def on_input_submitted(self) -> None:
        self.action_confirm()

    def action_confirm(self) -> None:
        if self._is_unread:
            self._body.action_page(1)
            return
        answer = self._field.value if self._field else ""
        try:
            self._check(answer)
        except UsageError as error:
            self._complaint = f"✗ {error}"
            self._foot.sync()
        else:
            self.dismiss(answer if self._verb else None)


def sentence(text: str) -> Layout:
    return lambda width: wrapped(text, width, 10)


def call_in_full(subject: Subject, call: Call) -> Layout:
    # The state lets go of the input once the call is answered.
    given, thread = subject.transcript.input_of(call), thread_name(subject, call.thread_id)

    def lay_out(width: int) -> Iterator[Part]:
        yield line(("Thread  ", FAINT), thread)
        yield line(("Call    ", FAINT), call.id)
        yield ""
        for name, value in given.items() if isinstance(given, dict) and given else [("input", given)]:
            yield from ((row, f"bold {ACCENT}") for row in folded(name, width))
            yield from (f"  {row}" for row in folded(as_text(value, indent=2), width - 2))

    return lambda width: list(lay_out(width))


def raw_json(event: Json) -> Layout:
    def coloured(row: str) -> Part:
        match = re.match(r'( +"[^"]*")(:.*)', row)
        return line((match[1], ACCENT), match[2]) if match else row

    def lay_out(width: int) -> list[Part]:
        rows = list(folded(json.dumps(event, indent=2, ensure_ascii=False), width))
        return [*map(coloured, rows[:_LONGEST_COLOURED]), *rows[_LONGEST_COLOURED:]]

    return lay_out
