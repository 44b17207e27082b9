"""Cost and budget, from events and from the session object."""

from donewatch.state.position import At


class Usage:
    cost: int | None = None
    budget: int | None = None
    """Both in cents."""
    _budget_at: At = -1

    def spent(self, cents: int | None) -> None:
        """Every figure is a running total, so the highest is the newest."""
        if cents is not None:
            self.cost = max(self.cost or 0, cents)

    def capped(self, at: At, cents: int | None) -> None:
        if at >= self._budget_at:
            self._budget_at, self.budget = at, cents

    @property
    def is_at_cap(self) -> bool:
        return self.cost is not None and self.budget is not None and self.cost >= self.budget

    @property
    def has_room(self) -> bool:
        """Whether there is no cap, or the cost is known to be below it."""
        return self.budget is None or (self.cost is not None and self.cost < self.budget)
