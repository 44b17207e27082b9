"""The first screen: every section gets a share of the lines, and what is left shows threads and the reply."""

from itertools import batched, chain, islice
from math import ceil
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.strip import Strip

from donewatch.events.wire import text_of
from donewatch.text import count
from donewatch.tui.drawing.ink import ACCENT, BLANK, FAINT, clip, heading, line
from donewatch.tui.drawing.looks import LOADING, grid_row
from donewatch.tui.drawing.prose import prose
from donewatch.tui.drawing.sections import Entry, Section, Target, sections
from donewatch.tui.model.subject import Subject
from donewatch.tui.widgets.canvas import Pane, with_scrollbar
from donewatch.tui.widgets.rows import Opened

_MOST_UNFOLDED = 200
_LEAST_REPLY = 3
_SMALLEST_GRID = 8


class Overview(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "open", "open")]

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self.subject = subject
        self.selected: Target | None = None
        """It outlasts a call that is answered elsewhere, so that a key meant for that call finds no other."""
        self._is_chosen = False
        self._targets: dict[Target, range] = {}
        self._unfolded: set[str] = set()
        self._top = 0

    @property
    def selected_id(self) -> str | None:
        return self.selected.id if self.selected and self.selected.kind in ("call", "run", "thread") else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open" or self.selected is not None

    def select_first(self) -> None:
        self.selected, self._is_chosen = None, False
        self.sync()

    def move(self, lines: int) -> None:
        if targets := list(self._targets):
            index = targets.index(self.selected) + lines if self.selected in self._targets else 0
            self.selected, self._is_chosen = targets[max(0, min(index, len(targets) - 1))], True
        self._top += lines if abs(lines) > 1 or self.selected in targets[:1] + targets[-1:] else 0

    def action_open(self) -> None:
        if self.selected and self.selected.kind == "more":
            self._unfolded ^= {self.selected.id}
            self.sync()
        elif self.selected:
            self.post_message(Opened(self.selected))

    def on_click(self, event: events.Click) -> None:
        for target, lines in self._targets.items():
            if self._top + event.y in lines:
                self.selected, self._is_chosen = target, True
        self.sync()
        if event.chain == 2:
            self.action_open()

    def paint(self, width: int, height: int) -> list[Strip]:
        if self.subject.verdict is None:
            read = count(len(self.subject.transcript), "event")
            return [line(" ", LOADING(f"Reading the history: {read} so far"))]
        entries = self._fit(sections(self.subject, self.subject.verdict, width - 4), width - 2, height)
        self._targets, y = {}, 0
        for entry in entries:
            if entry.target:
                self._targets[entry.target] = range(y, y + len(entry.lines))
            y += len(entry.lines)
        self._keep_selection()
        lines = [
            line(
                ("▌" if entry.target and entry.target == self.selected else " ", ACCENT), clip(row, width - 2)
            )
            for entry in entries
            for row in entry.lines
        ]
        if self.selected in self._targets:
            shown = self._targets[self.selected]
            self._top = min(max(self._top, shown.stop - height), shown.start - 1)
        self._top = max(0, min(self._top, len(lines) - height))
        return with_scrollbar(lines[self._top : self._top + height], width, self._top, len(lines))

    def _keep_selection(self) -> None:
        first = next(iter(self._targets), None)
        is_on_call = self.selected is not None and self.selected.kind == "call"
        if is_on_call and self.subject.waits:
            return
        if not self._is_chosen or self.selected not in self._targets:
            self.selected, self._is_chosen = first, False

    def _fit(self, found: list[Section], width: int, height: int) -> list[Entry]:
        reply_title, reply = self._reply(width - 2)
        kept_for_reply = min(len(reply), _LEAST_REPLY) + 1 if reply and self.subject.is_over else 0
        shown, spare = _share(found, height - kept_for_reply)
        spare += kept_for_reply
        blocks = [
            self._block(section, entries, width)
            for section, entries in zip(found, shown, strict=True)
            if spare >= 0 or not section.can_give_way
        ]
        wanted_by_reply = (
            min(len(reply), height if self.subject.is_over else _LEAST_REPLY) + 1 if reply else 0
        )
        gaps = len(blocks) - (not reply)
        is_airy = spare - gaps >= min(wanted_by_reply, height // 2 if self.subject.is_over else _LEAST_REPLY)
        spare -= gaps * is_airy
        for entry in (entry for block in blocks for entry in block):
            if entry.target and entry.target.kind == "run":
                grid = self._grid(entry.target.id, width - 4, spare - wanted_by_reply)
                entry.lines.extend(grid)
                spare -= len(grid)
        if reply and spare > 1:
            is_cut, is_draft = len(reply) >= spare, bool(self.subject.transcript.draft)
            rows = reply[1 - spare :] if is_draft else reply[: spare - 1]
            title = Entry([heading(reply_title, width, ("press 6 for the rest", FAINT) if is_cut else "")])
            blocks.append([title, Entry([line("  ", row) for row in rows])])
        gap = [Entry([BLANK])] * is_airy
        return [entry for block in blocks for entry in gap + block][len(gap) :]

    def _block(self, section: Section, entries: list[Entry], width: int) -> list[Entry]:
        more = Target("more", section.title)
        if section.title in self._unfolded:
            entries += islice(section.entries, _MOST_UNFOLDED)
        if hidden := section.size - len(entries):
            entries.append(Entry([line((f"… and {hidden:,} more", FAINT))], more))
        elif section.title in self._unfolded:
            entries.append(Entry([line(("… show fewer", FAINT))], more))
        title = Entry([heading((section.title, f"bold {section.style}"), width)])
        return [title, *(Entry([line("  ", row) for row in each.lines], each.target) for each in entries)]

    def _grid(self, run_id: str, width: int, room: int) -> list[Strip]:
        """A cell for each of the run's threads, if all fit."""
        thread_ids, statuses = self.subject.state.ledger.runs[run_id].thread_ids, self.subject.census.statuses
        for cell in (2, 1) if len(thread_ids) >= _SMALLEST_GRID else ():
            if ceil(len(thread_ids) / (per_row := max(1, width // cell))) <= room:
                rows = batched(
                    (statuses[each] for each in thread_ids if each in statuses), per_row, strict=False
                )
                return [line("    ", grid_row(row, cell)) for row in rows]
        return []

    def _reply(self, width: int) -> tuple[str, list[Strip]]:
        transcript, verdict = self.subject.transcript, self.subject.verdict
        if verdict and verdict.final_message:
            return "Final message", prose(verdict.final_message, width)
        if transcript.draft:
            return "The agent is writing", prose(transcript.draft, width)
        if transcript.last_reply is None:
            return "", []
        ledger = self.subject.state.ledger
        title = "Latest message" if ledger.message_at > ledger.task_at else "Message from an earlier task"
        return title, prose(text_of(transcript[transcript.last_reply].get("content")), width)


def _share(found: list[Section], height: int) -> tuple[list[list[Entry]], int]:
    """Each section in turn takes one more entry while it fits. Returns them, and the lines left over."""
    shown = [[next(section.entries)] for section in found]
    spare = height - sum(
        1 + len(entries[0].lines) + (section.size > 1) for section, entries in zip(found, shown, strict=True)
    )
    growing = [index for index, section in enumerate(found) if section.size > 1]
    while growing:
        index = growing.pop(0)
        section, entries = found[index], shown[index]
        entry = next(section.entries)
        is_last = len(entries) + 1 == section.size
        # The last entry takes the place of the line that counts the rest.
        if (needed := len(entry.lines) - is_last) <= spare:
            entries.append(entry)
            spare -= needed
            growing += [index] * (not is_last)
        else:
            found[index] = section._replace(entries=chain([entry], section.entries))
    return shown, spare
