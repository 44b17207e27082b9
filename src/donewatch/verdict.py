"""Our answer. The attributes are the keys of `--json`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from donewatch.errors import NotDone, Undetermined


class State(StrEnum):
    DONE = "done"
    FAILED = "failed"
    BLOCKED = "blocked"
    BUDGET_REACHED = "budget_reached"
    INTERRUPTED = "interrupted"
    TERMINATED = "terminated"
    WORKING = "working"
    NOT_STARTED = "not_started"
    UNDETERMINED = "undetermined"
    STALLED = "stalled"

    @property
    def is_final(self) -> bool:
        """Whether a wait returns on this state without a time limit."""
        return self not in (State.WORKING, State.BLOCKED, State.NOT_STARTED)


EXIT_CODES = {
    State.DONE: (0, "the work is over and is not known to have failed"),
    State.FAILED: (1, "the work is over and failed"),
    State.BLOCKED: (3, "a call waits on a person, a custom tool or a worker"),
    State.BUDGET_REACHED: (4, "paused at the session's budget"),
    State.INTERRUPTED: (5, "an interrupt ended the work; runs may still be open"),
    State.TERMINATED: (6, "terminated, archived or deleted before the end"),
    State.WORKING: (7, "still at work"),
    State.NOT_STARTED: (7, "the session has had no input"),
    State.UNDETERMINED: (8, "could not find out: key, session, contact or file"),
    State.STALLED: (9, "not over, yet nothing runs or will restart it"),
}
_WORST_FIRST = (8, 1, 6, 9, 5, 4, 3, 7, 0)

WARNING_KINDS = (
    "thread_failed",
    "run_error",
    "run_stopped",
    "session_error",
    "tool_denied",
    "advice_missing",
    "no_output",
)


@dataclass(frozen=True, slots=True)
class Blocker:
    """Something that holds the work up. `message` says what would clear it."""

    kind: str
    id: str | None
    thread_id: str | None
    since: str | None
    message: str


@dataclass(frozen=True, slots=True)
class Caveat:
    """One of a verdict's `warnings`: a sign that ended may not mean succeeded."""

    kind: str
    id: str | None
    message: str


@dataclass(frozen=True, slots=True)
class RunSummary:
    id: str
    name: str | None
    status: str
    """`created`, `running`, `paused` or `ended`."""
    result: str | None
    """Once ended: `completed`, `stopped`, `error`, or a value that the service has added."""
    phase: str | None


@dataclass(frozen=True, slots=True)
class Verdict:
    session_id: str | None
    state: State
    reason: str
    summary: str
    blockers: list[Blocker]
    warnings: list[Caveat]
    unknown: list[str]
    runs: list[RunSummary]
    final_message: str | None
    cost_usd: str | None
    budget_usd: str | None
    events: int
    last_known_state: State | None = None

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.state][0]

    def raise_for_state(self) -> None:
        """Raise `NotDone` unless the state is `done`."""
        if self.state is not State.DONE:
            raise NotDone(self)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def worst_of(exit_codes: Iterable[int]) -> int:
    return min(exit_codes, key=_WORST_FIRST.index, default=0)


def worst_exit_code(verdicts: Iterable[Verdict]) -> int:
    return worst_of(verdict.exit_code for verdict in verdicts)


def undetermined(session_id: str | None, error: Undetermined) -> Verdict:
    """The verdict when an error came before anything was known."""
    return Verdict(
        session_id, State.UNDETERMINED, error.reason, str(error), [], [], [], [], None, None, None, 0
    )
