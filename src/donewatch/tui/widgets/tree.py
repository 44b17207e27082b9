"""Runs, phases, subagents and consultations, with their threads as a list or as a grid."""

from collections import Counter
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from textual import events
from textual.binding import Binding, BindingType
from textual.strip import Strip

from donewatch.state.runs import Run
from donewatch.text import one_line
from donewatch.tui.drawing import looks
from donewatch.tui.drawing.ink import BAD, BLANK, FAINT, column, joined, line, restyled, spread
from donewatch.tui.drawing.looks import REDONE, STATUSES, grid_row, tally
from donewatch.tui.drawing.sections import Target
from donewatch.tui.model.census import Group, Place, Status
from donewatch.tui.model.subject import Subject
from donewatch.tui.widgets.rows import Rows

_LONGEST_LIST = 24
_LARGEST_SPACED_GRID = 400
_GRID_INDENT = 4
_TITLES = {"subagents": "Subagents", "advisor": "Consultations"}


class GridRow(NamedTuple):
    place: Place
    start: int


type Row = Place | GridRow | str
"""A heading, a row of cells, or one thread's id."""


def _counted(title: Strip, counts: Counter[Status], width: int) -> Strip:
    """Where the words of the counts do not fit, their symbols stand alone."""
    said = tally(counts)
    if title.cell_length + 2 + said.cell_length > width:
        said = joined([STATUSES[each](f"{counts[each]:,}") for each in Status if counts[each]], "  ")
    return spread(title, said, width)


class ThreadTree(Rows[Row]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "toggle_grid", "grid or list", tooltip="Show large groups as a grid or as a list"),
        Binding("h,left", "sideways(-1)", show=False),
        Binding("l,right", "sideways(1)", show=False),
    ]
    nothing = "No threads yet."

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self.subject = subject
        self._folded: set[Place] = set()
        self._uses_grid = True
        self._cell = self._width = 0

    def reveal(self, place: Place) -> None:
        self._folded.discard(place)
        self.selected = place

    def set_filter(self, text: str) -> None:
        self.filter_text = text
        if self.words:
            self.selected = next((row for row in self.collect(self._width) if isinstance(row, str)), None)
        self.sync()

    def collect(self, width: int) -> Sequence[Row]:
        self._width = width
        rows = self._members(Place("primary"))
        for run in self.subject.state.ledger.runs.values():
            place = Place("run", run.id)
            phases = [Place("phase", run.id, phase_id) for phase_id in run.phases]
            inside = [row for phase in phases for row in self._branch(phase, self._members(phase))]
            rows += self._branch(place, self._members(place) + inside)
        for place in map(Place, _TITLES):
            if self._group(place).ids:
                rows += self._branch(place, self._members(place))
        return rows

    def _branch(self, place: Place, inside: list[Row]) -> list[Row]:
        if self.words:
            return [place, *inside] if inside else []
        return [place] if place in self._folded else [place, *inside]

    def _members(self, place: Place) -> list[Row]:
        ids = self._group(place).ids
        if self.words or not self._uses_grid or len(ids) <= _LONGEST_LIST:
            return [*looks.matching_threads(self.subject, ids, self.words)]
        return [GridRow(place, start) for start in range(0, len(ids), self._grid_shape(place)[1])]

    def _group(self, place: Place) -> Group:
        return self.subject.census.groups.get(place) or Group()

    def _grid_shape(self, place: Place) -> tuple[int, int]:
        """The width of a cell, and how many go in a row."""
        cell = 2 if len(self._group(place).ids) <= _LARGEST_SPACED_GRID else 1
        return cell, max(1, (self._width - _GRID_INDENT) // cell)

    def _cells(self, row: GridRow) -> list[str]:
        return self._group(row.place).ids[row.start : row.start + self._grid_shape(row.place)[1]]

    def draw(self, row: Row, width: int) -> Strip:
        if isinstance(row, str):
            thread = self.subject.state.ledger.threads.by_id[row]
            return self._thread(row, " " * (4 if thread.run else 2 if thread.is_child else 0))
        if isinstance(row, GridRow):
            statuses = map(self.subject.census.statuses.__getitem__, self._cells(row))
            return line(" " * _GRID_INDENT, grid_row(statuses, self._grid_shape(row.place)[0]))
        arrow = ("▸ " if row in self._folded else "▾ ", FAINT)
        if row.kind in _TITLES:
            return _counted(line(arrow, (_TITLES[row.kind], "bold")), self._group(row).counts, width)
        run = self.subject.state.ledger.runs[row.run_id]
        if row.kind == "phase":
            return self._phase(run, row, arrow, width)
        look, word = looks.run_look(run)
        state = joined([look(word), looks.time_taken(self.subject, run.created_at, run.ended_at)])
        counts = looks.run_counts(self.subject, run) if row in self._folded or not run.phases else Counter()
        return _counted(line(arrow, (one_line(looks.run_name(run), 40), "bold"), "  ", state), counts, width)

    def _phase(self, run: Run, place: Place, arrow: tuple[str, str], width: int) -> Strip:
        phase = run.phases[place.phase_id]
        taken = looks.time_taken(self.subject, phase.started_at, phase.ended_at or run.ended_at)
        name = (one_line(phase.label, 40), "bold" if phase.started_at else FAINT)
        left = line("  ", arrow, name, "  ", (taken or "not started", FAINT))
        return _counted(left, self._group(place).counts, width)

    def _thread(self, thread_id: str, indent: str) -> Strip:
        subject = self.subject
        status, account = subject.census.statuses[thread_id], subject.state.accounts.get(thread_id)
        failure = subject.census.failures.get(thread_id)
        room = min(self._width // 3, 40) - len(indent)
        return line(
            indent,
            column(STATUSES[status](status), 11),
            column(looks.thread_name(subject, thread_id, room), room),
            column(looks.thread_time(subject, subject.state.ledger.threads.by_id[thread_id]), 7, right=True),
            "  ",
            REDONE("redone  ") if thread_id in subject.census.redone_by else "",
            (f"{one_line(looks.cause_of(failure))}  ", BAD) if failure else "",
            (one_line((account and account.task) or ""), FAINT),
        )

    def highlight(self, row: Row, strip: Strip, width: int) -> Strip:
        if not isinstance(row, GridRow):
            return super().highlight(row, strip, width)
        x = _GRID_INDENT + self._column(row) * self._grid_shape(row.place)[0]
        return line(
            "  ▸ ", strip.crop(_GRID_INDENT, x), restyled(strip.crop(x, x + 1), "reverse"), strip.crop(x + 1)
        )

    def _column(self, row: GridRow) -> int:
        return min(self._cell, len(self._cells(row)) - 1)

    def foot(self, width: int) -> list[Strip]:
        """A cell has no room for words, so they stand here."""
        if isinstance(self.selected, GridRow):
            return [self._thread(str(self.selected_id), "  ▸ ")]
        return [BLANK]

    def target(self, row: Row) -> Target | None:
        if isinstance(row, Place):
            return Target("run", row.run_id) if row.run_id else None
        # A replay may have been sought back past this row since it was drawn.
        cells = [row] if isinstance(row, str) else self._cells(row)[: self._cell + 1]
        return Target("thread", cells[-1]) if cells else None

    def action_open(self) -> None:
        if isinstance(self.selected, Place):
            self._folded ^= {self.selected}
            self.sync()
        else:
            super().action_open()

    def action_sideways(self, step: int) -> None:
        if isinstance(row := self.selected, GridRow):
            self._cell = max(0, min(self._column(row) + step, len(self._cells(row)) - 1))
        elif isinstance(row, Place):
            (self._folded.add if step < 0 else self._folded.discard)(row)
        self.sync()

    def action_toggle_grid(self) -> None:
        self._uses_grid = not self._uses_grid
        if isinstance(self.selected, GridRow):
            self.selected = self.selected_id
        self.sync()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        for row in self.rows[self.top + event.y : self.top + event.y + 1]:
            if isinstance(row, GridRow):
                self._cell = max(0, event.x - 1 - _GRID_INDENT) // self._grid_shape(row.place)[0]
