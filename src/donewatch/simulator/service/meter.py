"""Finds where a story would go on beyond its budget."""

from donewatch.simulator.ledger import Ledger
from donewatch.simulator.story.script import Beat
from donewatch.simulator.wire import budget_cents


class Meter:
    """Runs ahead of the ledger, over the beats that are about to be played."""

    def __init__(self, ledger: Ledger, *, is_enforced: bool) -> None:
        self._cents = ledger.cents or 0
        self._budget = ledger.budget if is_enforced else None

    def admits(self, beat: Beat) -> bool:
        if self._budget is None:
            return True
        event = beat.event
        match event.get("type"):
            case "cue.spend":
                self._cents += event["cents"]
            case "session.updated" if "budget" in event:
                self._budget = budget_cents(event["budget"])
            case "span.model_request_start":
                return self._cents < self._budget
            case "session.status_idle" if ends_the_turn(beat):
                return self._cents < self._budget
        return True


def ends_the_turn(beat: Beat) -> bool:
    is_idle = beat.on_session_list and beat.event.get("type") == "session.status_idle"
    return is_idle and beat.event.get("stop_reason") == {"type": "end_turn"}
