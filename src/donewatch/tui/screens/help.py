"""The keys and the exit codes, whole at 80x24."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.strip import Strip

from donewatch.tui.drawing.ink import ACCENT, BLANK, FAINT, column, heading, joined, line
from donewatch.tui.drawing.looks import STATES
from donewatch.tui.widgets.document import Document
from donewatch.verdict import EXIT_CODES

_KEYS = (
    ("Move", "j k=line", "g G=ends", "h l=cell", "1-6 [ ]=view", "enter=open", "esc=back"),
    ("Find", "/=filter", "c y=copy id", "r=read all threads", ": ctrl+p=commands"),
    ("Views", "s=follow", "t=times", "w=wrap", "v=grid or list", "S N A=sort sessions"),
    ("Act", "a=allow", "d=deny", "m=message", "i=interrupt", "b=budget", "x=stop"),
    ("", "=Each asks first, and names the session."),
    ("Replay", "space=pause", ". ,=step", "> <=seek", "0 $=start, end", "+ -=speed"),
    ("", "n p=next or previous change of verdict"),
    ("Leave", "q ctrl+c=The session goes on, and its verdict is printed."),
)


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,question_mark,f1", "dismiss"),
        Binding("q", "app.quit"),
    ]

    def compose(self) -> ComposeResult:
        yield Document(_lay_out)


def _lay_out(width: int) -> list[Strip]:
    width = min(width, 90)
    lines = [heading("Keys", width, ("esc closes this", FAINT))]
    for group, *keys in _KEYS:
        pairs = (key.split("=") for key in keys)
        said = joined([joined([line((key, f"bold {ACCENT}")), does], " ") for key, does in pairs], "  ")
        lines.append(line("  ", column((group, FAINT), 8), said))
    lines += [BLANK, heading("Exit codes", width, ("of wait, status and replay", FAINT))]
    for state, (code, meaning) in EXIT_CODES.items():
        lines.append(line("  ", (str(code), "bold"), "  ", column(STATES[state](state), 18), meaning))
    return lines
