"""Cost over time, against the budget."""

from itertools import groupby

from textual.strip import Strip

from donewatch.text import count
from donewatch.tui.drawing.ink import ACCENT, ALERT, FAINT, column, line, time_axis
from donewatch.tui.drawing.looks import money
from donewatch.tui.model.subject import Subject
from donewatch.tui.widgets.canvas import Pane

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_CAP = "╌"
# A budget far above the cost would flatten the plot.
_FARTHEST_CAP = 5


class CostPlot(Pane):
    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self.subject = subject

    def paint(self, width: int, height: int) -> list[Strip]:
        meter, budget = self.subject.meter, self.subject.state.history.usage.budget
        if not meter.cost:
            return [line(" ", ("The service has given no cost yet.", FAINT))]
        cap = budget if budget and budget <= meter.cost * _FARTHEST_CAP else None
        top, rows = max(meter.cost, cap or 0), max(1, height - 2)
        margin = len(money(top)) + 1
        columns = max(1, width - margin - 3)
        start, end = self.subject.span
        costs = [meter.at(start + (end - start) * x / columns, start) for x in range(1, columns)]
        levels = [round(cost / top * rows * 8) for cost in (*costs, meter.cost)]
        cap_row = max(1, round(cap / top * rows)) if cap else None
        labels = {round(cents / top * rows): money(cents) for cents in _round_amounts(top, rows // 3)}
        lines = []
        for row in range(rows, 0, -1):
            cells = "".join(_EIGHTHS[max(0, min(level - (row - 1) * 8, 8))] for level in levels)
            label = labels.get(row, "")
            if cap and row == cap_row:
                cells, label = cells.replace(" ", _CAP), money(cap)
            drawn = (
                ("".join(same), ALERT if is_cap else ACCENT) for is_cap, same in groupby(cells, _CAP.__eq__)
            )
            lines.append(
                line(column((label, FAINT), margin, right=True), (" ┤" if label else " │", FAINT), *drawn)
            )
        key = line((f"{_CAP * 2} budget  ", ALERT) if cap else "", ("█ cost", ACCENT))
        source = (f"  drawn through {count(len(meter.costs), 'figure')} from the service", FAINT)
        indent = " " * (margin + 2)
        return [*lines, line(indent, time_axis(end - start, columns)), line(indent, key, source)]


def _round_amounts(top: int, most: int) -> range:
    steps = (digit * 10**power for power in range(len(str(top)) + 1) for digit in (1, 2, 5))
    step = next(step for step in steps if top // step <= max(most, 1))
    return range(step, top + 1, step)
