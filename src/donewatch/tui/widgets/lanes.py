"""The timeline: a lane for each thread, from the session's first event to the present."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from textual.strip import Strip

from donewatch.state.position import seconds
from donewatch.tui.drawing import looks
from donewatch.tui.drawing.ink import FAINT, column, joined, line, restyled, spread, time_axis, time_of_day
from donewatch.tui.drawing.looks import STATUSES
from donewatch.tui.drawing.sections import Target
from donewatch.tui.model.census import Status
from donewatch.tui.model.subject import Subject
from donewatch.tui.widgets.rows import Rows

_STROKES = {Status.WORKING: "━", Status.WAITING: "◆", Status.IDLE: " "}
_time = itemgetter(0)


class Lanes(Rows[str]):
    nothing = "No threads yet."

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self.subject = subject
        self._span, self._label = (0.0, 0.0), 0

    def collect(self, width: int) -> Sequence[str]:
        self._span, self._label = self.subject.span, max(22, min(width // 4, 44))
        return looks.matching_threads(self.subject, self.subject.census.statuses, self.words)

    def target(self, row: str) -> Target:
        return Target("thread", row)

    def head(self, width: int) -> list[Strip]:
        start, end = self._span
        return [
            line(
                column((f"from {time_of_day(start)} UTC", FAINT), self._label),
                time_axis(end - start, width - self._label),
            )
        ]

    def foot(self, width: int) -> list[Strip]:
        about = line()
        if thread := self.subject.state.ledger.threads.by_id.get(self.selected or ""):
            status = self.subject.census.statuses[thread.id]
            position = (f"{self.cursor + 1:,} of {len(self.rows):,}", FAINT)
            about = joined([STATUSES[status](status), looks.thread_time(self.subject, thread), position])
        legend = [
            ("━ at work", FAINT),
            *(STATUSES[status](status) for status in (Status.WAITING, Status.FAILED)),
        ]
        return [spread(about, joined(legend, "  "), width)]

    def highlight(self, row: str, strip: Strip, width: int) -> Strip:
        return line(restyled(strip.crop(0, self._label - 1), "reverse"), strip.crop(self._label - 1))

    def draw(self, row: str, width: int) -> Strip:
        status = self.subject.census.statuses[row]
        look = STATUSES[status]
        strokes = self._strokes(row, status, max(1, width - self._label)).rstrip()
        if status is Status.FAILED:
            strokes = strokes[:-1] + look.symbol
        at_work = STATUSES[Status.WORKING] if status in (Status.WAITING, Status.IDLE) else look
        lane = (
            ("".join(same), (STATUSES[Status.WAITING] if stroke == "◆" else at_work).style)
            for stroke, same in groupby(strokes)
        )
        name = looks.thread_name(self.subject, row, self._label - 3)
        return line(column(line(look(), name), self._label), *lane)

    def _strokes(self, thread_id: str, status: Status, width: int) -> str:
        thread = self.subject.state.ledger.threads.by_id[thread_id]
        turns = self.subject.census.turns.get(thread_id) or [(seconds(thread.created_at), Status.WORKING)]
        if status is Status.WAITING and turns[-1][1] is not status:
            # A thread need not idle while its call waits.
            waits = (
                wait
                for wait in self.subject.waits
                if wait.call.thread_id == (thread_id if thread.is_child else None)
            )
            turns = sorted([*turns, *((seconds(wait.since), status) for wait in waits)], key=_time)
        start, end = self._span
        goes_on = status in (Status.WORKING, Status.WAITING, Status.STOPPED) and not thread.ended_at
        stopped = end if goes_on else seconds(thread.stopped_at) or turns[-1][0]
        step = (end - start) / width or 1.0
        first, last = (max(0, min(int((time - start) / step), width - 1)) for time in (turns[0][0], stopped))
        strokes = " " * first
        for x in range(first, last + 1):
            # Whatever happened within a cell shows, however short it was.
            since = max(0, bisect_right(turns, start + x * step, key=_time) - 1)
            until = bisect_left(turns, start + (x + 1) * step, key=_time)
            within = {turn for _, turn in turns[since : min(max(until, since + 1), since + 8)]}
            strokes += _STROKES[next(each for each in (Status.WAITING, *_STROKES) if each in within)]
        return strokes
