"""Several sessions, with those that need attention first."""

from collections import Counter
from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.strip import Strip

from donewatch.events.wire import cost_cents, stamp_seconds
from donewatch.text import count, duration, one_line
from donewatch.tui.drawing.ink import ALERT, BLANK, FAINT, Part, column, joined, line, spread
from donewatch.tui.drawing.looks import CONNECTIONS, LOADING, STATES, WARNING, money
from donewatch.tui.drawing.sections import Target
from donewatch.tui.model.workspace import Workspace
from donewatch.tui.widgets.rows import Rows
from donewatch.verdict import Verdict

_URGENCY = {state: rank for rank, state in enumerate(STATES)}
_WIDE = 130


class SessionTable(Rows[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("S", "sort('state')", "sort", key_display="S/N/A", tooltip="Sort by state"),
        Binding("N", "sort('name')", show=False, tooltip="Sort by name"),
        Binding("A", "sort('age')", show=False, tooltip="Sort by age"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self._order = "state"
        self._is_chosen = False

    def action_sort(self, order: str) -> None:
        self._order, self.top = order, 0
        self.sync()

    def move(self, lines: int) -> None:
        self._is_chosen = True
        super().move(lines)

    def locate(self) -> int:
        """Verdicts come in any order at first, and would drag an untouched cursor down the table."""
        return super().locate() if self._is_chosen else 0

    def target(self, row: str) -> Target:
        return Target("session", row)

    def action_open(self) -> None:
        self._is_chosen = True
        super().action_open()

    def collect(self, width: int) -> Sequence[str]:
        self.nothing = (
            "The workspace has no sessions." if self.workspace.is_listed else "Listing the sessions…"
        )
        ids = self.workspace.ids
        for word in self.words:
            ids = [
                each for each in ids if word in f"{each} {self._title(each)} {self._state(each)[0]}".lower()
            ]
        if self._order == "name":
            return sorted(ids, key=lambda each: self._title(each).lower())
        ids.sort(key=lambda each: -(self._created(each) or 0))
        return ids if self._order == "age" else sorted(ids, key=self._urgency)

    def _verdict(self, session_id: str) -> Verdict | None:
        live = self.workspace.followed.get(session_id)
        return live.verdict if live else None

    def _urgency(self, session_id: str) -> tuple[int, ...]:
        if (verdict := self._verdict(session_id)) is None:
            return (len(_URGENCY),)
        return _URGENCY[verdict.state], verdict.reason == "worker", not verdict.warnings

    def _title(self, session_id: str) -> str:
        return str(self.workspace.session(session_id).get("title") or session_id)

    def _created(self, session_id: str) -> float | None:
        return stamp_seconds(self.workspace.session(session_id).get("created_at"))

    def _state(self, session_id: str) -> tuple[str, str]:
        if verdict := self._verdict(session_id):
            return STATES[verdict.state](verdict.state)
        if session_id in self.workspace.followed:
            return LOADING("loading")
        # The service's status is no verdict, and must not look like one.
        return f"  ({self.workspace.session(session_id).get('status')})", FAINT

    def _why(self, session_id: str) -> Part:
        live = self.workspace.followed.get(session_id)
        if live is None:
            return "not followed; enter opens it", FAINT
        link = line(CONNECTIONS[live.connection]) if live.connection in ("reconnecting", "polling") else BLANK
        if live.verdict is None:
            progress = count(len(live.transcript), "event") if live.transcript else "waits for its turn"
            return joined([link, (one_line(live.trouble or progress), FAINT)])
        warnings = WARNING(str(len(live.verdict.warnings))) if live.verdict.warnings else ""
        return joined([link, warnings, one_line(live.verdict.summary)])

    def _cells(
        self, width: int, state: Part, title: Part, ident: Part, cost: Part, age: Part, why: Part
    ) -> Strip:
        return line(
            column(state, 17),
            column(title, max(12, min(36, width - 58))),
            line("  ", column(ident, 29)) if width >= _WIDE else "",
            column(cost, 9, right=True),
            column(age, 7, right=True),
            "  ",
            why,
        )

    def draw(self, row: str, width: int) -> Strip:
        live, created = self.workspace.followed.get(row), self._created(row)
        cost = live.meter.cost if live and live.verdict else cost_cents(self.workspace.session(row))
        age = duration(self.workspace.service.time.now() - created) if created else ""
        spent = "" if cost is None else money(cost)
        title = one_line(self._title(row))
        return self._cells(width, self._state(row), title, (row, FAINT), spent, (age, FAINT), self._why(row))

    def head(self, width: int) -> list[Strip]:
        workspace = self.workspace
        states = Counter(live.verdict.state for live in workspace.followed.values() if live.verdict)
        links = {live.connection for live in workspace.followed.values()}
        link = next(
            (each for each in ("reconnecting", "polling", "connecting", "live") if each in links), None
        )
        followed = f"  {len(workspace.followed):,} followed" if not workspace.named else ""
        if loading := len(workspace.followed) - states.total():
            followed += f"  {loading:,} loading"
        title = line((count(len(workspace.ids), "session"), "bold"), (followed, FAINT))
        names = (
            (name.upper() + " ▾" * (name == self._order), "bold")
            for name in ("state", "name", "id", "cost", "age", "why")
        )
        return [
            spread(title, CONNECTIONS[link] if link else "", width),
            joined(
                [look(f"{states[state]:,} {state}") for state, look in STATES.items() if states[state]], "  "
            ),
            line((f"↻ The list may be out of date: {one_line(workspace.trouble)}", ALERT))
            if workspace.trouble
            else BLANK,
            self._cells(width, *names),
        ]

    def foot(self, width: int) -> list[Strip]:
        """The columns are narrow, so the selected session is spelt out."""
        if self.selected is None:
            return []
        name = joined([line((one_line(self._title(self.selected)), "bold")), (self.selected, FAINT)], "  ")
        return [line(("─" * width, FAINT)), name, line(self._why(self.selected))]
