"""The symbol, the word and the colour of each state. A colour never stands alone."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from textual.strip import Strip

from donewatch.looks import LOOKS
from donewatch.state.position import seconds
from donewatch.state.runs import Run
from donewatch.state.threads import Failure, Thread
from donewatch.text import dollars, one_line
from donewatch.tui.drawing.ink import ACCENT, ALERT, BAD, FAINT, GOOD, PAUSED, clip, elapsed, joined, line
from donewatch.tui.model.census import Status
from donewatch.tui.model.subject import Subject
from donewatch.verdict import State


class Look(NamedTuple):
    symbol: str
    style: str

    def __call__(self, word: str = "") -> tuple[str, str]:
        return f"{self.symbol} {word}", self.style


STATES = {state: Look(*look) for state, look in LOOKS.items()}
STATUSES = {
    Status.WORKING: STATES[State.WORKING],
    Status.WAITING: STATES[State.BLOCKED],
    Status.FINISHED: STATES[State.DONE],
    Status.FAILED: STATES[State.FAILED],
    Status.STOPPED: STATES[State.INTERRUPTED],
    Status.IDLE: Look("○", FAINT),
}
WARNING = Look("▲", ALERT)
REDONE = Look("↻", GOOD)
LOADING = Look("◌", FAINT)
CONNECTIONS = {
    "connecting": LOADING("connecting"),
    "live": ("● live", GOOD),
    "reconnecting": ("↻ reconnecting", f"bold {ALERT}"),
    "polling": ("◐ on lists only", ALERT),
    "lost": ("✗ not connected", f"bold {BAD}"),
    "closed": ("○ session ended", FAINT),
    "replay": ("▶ replay", ACCENT),
    "paused": ("■ replay paused", ALERT),
    "end": ("■ end of replay", FAINT),
}


def money(cents: float) -> str:
    return f"${dollars(round(cents))}"


def tally(counts: Mapping[Status, int], always: Iterable[Status] = ()) -> Strip:
    shown = {*always, *(status for status, number in counts.items() if number)}
    parts = []
    for status in filter(shown.__contains__, Status):
        look = STATUSES[status] if counts.get(status) else STATUSES[status]._replace(style=FAINT)
        parts.append(look(f"{counts.get(status, 0):,} {status}"))
    return joined(parts, "  ")


def grid_row(statuses: Iterable[Status], cell: int) -> Strip:
    alike = ((STATUSES[status], len(list(same))) for status, same in groupby(statuses))
    return line(*((look.symbol.ljust(cell) * number, look.style) for look, number in alike))


def run_look(run: Run) -> tuple[Look, str]:
    if run.status != "ended":
        return (STATUSES[Status.WORKING] if run.status == "running" else Look("○", PAUSED)), run.status
    status = {"completed": Status.FINISHED, "stopped": Status.STOPPED}.get(str(run.result), Status.FAILED)
    return STATUSES[status], one_line(str(run.error_type or run.result), 30)


def run_name(run: Run) -> str:
    return one_line(run.name or run.id)


def run_counts(subject: Subject, run: Run) -> Counter[Status]:
    return subject.census.run_counts.get(run.id) or Counter()


def time_taken(subject: Subject, began_at: int, ended_at: int) -> str:
    if not began_at:
        return ""
    return elapsed((seconds(ended_at) if ended_at > began_at else subject.span[1]) - seconds(began_at))


def thread_name(subject: Subject, thread_id: str | None, width: int = 32) -> Strip:
    """Threads of a run share a name, so the end of the id goes with it."""
    threads = subject.state.ledger.threads
    thread = threads.by_id.get(thread_id or "")
    if thread_id is None or (thread and not thread.is_child):
        return line("main thread")
    name = "advisor" if thread and thread.is_advisor else (thread and thread.name) or "thread"
    return line(clip(one_line(name), width - 7), (f" {thread_id[-6:]}", FAINT))


def cause_of(failure: Failure) -> str:
    """The service's own words are all that tells one `child_failed` from another."""
    return failure.message if failure.cause == "child_failed" and failure.message else failure.cause


def thread_time(subject: Subject, thread: Thread) -> str:
    goes_on = subject.census.statuses.get(thread.id) in (Status.WORKING, Status.WAITING)
    return time_taken(
        subject, thread.created_at or thread.first_status_at, 0 if goes_on else thread.stopped_at
    )


def matching_threads(subject: Subject, thread_ids: Iterable[str], words: list[str]) -> list[str]:
    """Those whose id, name, status or cause of failure holds every word, `redone` among them."""
    if not words:
        return list(thread_ids)
    census, threads = subject.census, subject.state.ledger.threads.by_id
    fates = {each: f"{why} {'redone' * (each in census.redone_by)}" for each, why in census.failures.items()}
    found = [
        (each, f"{each} {threads[each].name} {census.statuses[each]} {fates.get(each, '')}".lower())
        for each in thread_ids
    ]
    for word in words:
        found = [pair for pair in found if word in pair[1]]
    return [thread_id for thread_id, _ in found]
