"""Cost over time, and how fast it grows. Amounts are cents."""

from bisect import bisect_right

RATE_WINDOW = 300.0
_SHORTEST_WINDOW = 5.0


class Meter:
    def __init__(self) -> None:
        self.times: list[float] = []
        self.costs: list[int] = []

    @property
    def cost(self) -> int | None:
        return self.costs[-1] if self.costs else None

    def read(self, time: float, cost: int | None) -> None:
        """Figures are running totals, so one that contradicts its neighbours is stale."""
        index = bisect_right(self.times, time)
        if cost is None or (index and cost < self.costs[index - 1]):
            return
        if index == len(self.costs) and self.costs[-2:] == [cost, cost]:
            self.times[-1] = time
            return
        self.times.insert(index, time)
        self.costs.insert(index, min([cost, *self.costs[index : index + 1]]))

    def at(self, time: float, began: float) -> float:
        """The service gives a figure only now and then. Between two, the cost is taken to grow evenly."""
        index = bisect_right(self.times, time)
        if index == len(self.times):
            return self.cost or 0
        since, before = (self.times[index - 1], self.costs[index - 1]) if index else (began, 0)
        if time <= since:
            return before
        return before + (self.costs[index] - before) * (time - since) / (self.times[index] - since)

    def rate(self, began: float) -> float | None:
        """Cents a second, over the minutes before the newest figure."""
        if not self.times or (window := min(RATE_WINDOW, self.times[-1] - began)) < _SHORTEST_WINDOW:
            return None
        return (self.costs[-1] - self.at(self.times[-1] - window, began)) / window
