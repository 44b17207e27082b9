"""What the overview has to say, section by section, before it is fitted to the screen."""

from collections.abc import Iterator
from typing import NamedTuple

from textual.strip import Strip

from donewatch.state.calls import Wait
from donewatch.state.position import seconds
from donewatch.state.rules import WAITS_FOR
from donewatch.state.runs import Run
from donewatch.text import count, one_line
from donewatch.tui.drawing import looks
from donewatch.tui.drawing.gist import input_gist
from donewatch.tui.drawing.ink import ALERT, FAINT, clip, elapsed, joined, line, spread, wrapped
from donewatch.tui.drawing.looks import REDONE, STATUSES, WARNING, Look, tally, thread_name
from donewatch.tui.model.census import Place, Status
from donewatch.tui.model.subject import Subject
from donewatch.verdict import Verdict

_TO_DO = Look("☐", "")
_ALWAYS_COUNTED = (Status.WORKING, Status.FINISHED, Status.FAILED)


class Target(NamedTuple):
    """Where Enter leads, such as to a `call` or a `thread` by id, or to `threads` or `events` by filter."""

    kind: str
    id: str


class Entry(NamedTuple):
    lines: list[Strip]
    target: Target | None = None


class Section(NamedTuple):
    title: str
    size: int
    entries: Iterator[Entry]
    """Lazy, since only a few of thousands may fit."""
    style: str = ""
    can_give_way: bool = False


def sections(subject: Subject, verdict: Verdict, width: int) -> list[Section]:
    ledger = subject.state.ledger
    waits = sorted(subject.waits, key=lambda wait: wait.kind == "worker")
    needs_person = any(wait.kind != "worker" for wait in waits)
    runs = sorted(ledger.runs.values(), key=lambda run: (bool(run.ended_at), -run.created_at))
    helpers = list(_helpers(subject, width))
    to_do, problems = _to_do(subject, verdict), _problems(subject, verdict)
    found = [
        Section(
            "Needs you" if needs_person else "Waiting calls",
            len(waits),
            (_wait(subject, wait, width) for wait in waits),
            ALERT if needs_person else "",
        ),
        Section("Runs", len(runs), (_run(subject, run, width) for run in runs)),
        Section("Other threads", len(helpers), iter(helpers), can_give_way=True),
        Section("Done when", len(to_do), (_sentence(_TO_DO, text, None, width) for text in to_do)),
        Section("Problems", len(problems), (_sentence(*problem, width) for problem in problems)),
    ]
    return [section for section in found if section.size]


def _sentence(look: Look, text: str, target: Target | None, width: int) -> Entry:
    first, *rest = wrapped(text, width - 2, 3)
    return Entry([line(look(), first), *(line("  ", row) for row in rest)], target)


def _wait(subject: Subject, wait: Wait, width: int) -> Entry:
    call = wait.call
    who = line(
        (f"{STATUSES[Status.WAITING].symbol} {one_line(call.label, 40)}", f"bold {ALERT}"),
        (" in ", FAINT),
        thread_name(subject, call.thread_id),
    )
    waited = line(
        (elapsed(subject.judged_time - seconds(wait.since)), "bold"), f" for {WAITS_FOR[wait.kind]}"
    )
    given = [
        line("  ", row) for row in wrapped(input_gist(subject.transcript.input_of(call)), width - 2, 2) if row
    ]
    return Entry([spread(who, line("waiting ", waited), width), *given], Target("call", call.id))


def _run(subject: Subject, run: Run, width: int) -> Entry:
    look, word = looks.run_look(run)
    phases = list(run.phases.values())
    begun = sum(bool(phase.started_at) for phase in phases)
    title = line(look(), (looks.run_name(run), "bold"))
    state = joined([(word, look.style), looks.time_taken(subject, run.created_at, run.ended_at)])
    if run.current_phase:
        # The run's name comes first, up to a third of the line.
        room = width - min(title.cell_length, width // 3) - state.cell_length - 5
        state = joined([clip(f"phase {begun} of {len(phases)}: {one_line(run.current_phase)}", room), state])
    counts = line("  ", tally(looks.run_counts(subject, run), _ALWAYS_COUNTED))
    return Entry([spread(title, state, width), counts], Target("run", run.id))


def _helpers(subject: Subject, width: int) -> Iterator[Entry]:
    for kind, noun in (("subagents", "subagent"), ("advisor", "consultation")):
        if (group := subject.census.groups.get(Place(kind))) and group.ids:
            said = line(count(len(group.ids), noun), "  ", tally(group.counts))
            yield Entry([said], Target(kind, ""))


def _to_do(subject: Subject, verdict: Verdict) -> list[str]:
    """The verdict's blockers, with the many that are alike counted."""
    # What clears an approval is a key. What clears a lone call of another kind has to be said.
    calls = {wait.call.id for wait in subject.waits if wait.kind == "confirmation" or len(subject.waits) > 1}
    at_work = {
        each.id for each in verdict.blockers if each.kind == "thread" and _must_finish(subject, each.id)
    }
    items = [f"{count(len(calls), 'waiting call')} must be answered"] if calls else []
    if at_work:
        items.append(f"{count(len(at_work), 'thread')} must finish")
    counted = calls | at_work
    return items + [blocker.message for blocker in verdict.blockers if blocker.id not in counted]


def _must_finish(subject: Subject, thread_id: str | None) -> bool:
    """A subagent also holds the work up while its report is unread. A run's thread owes no report."""
    thread = subject.state.ledger.threads.by_id.get(thread_id or "")
    return thread is not None and (
        not thread.is_subagent or thread.works or thread.idles_on("requires_action")
    )


def _problems(subject: Subject, verdict: Verdict) -> list[tuple[Look, str, Target | None]]:
    failures, failed = subject.census.failures, STATUSES[Status.FAILED]
    by_cause: dict[str, list[str]] = {}
    others: list[tuple[Look, str, Target | None]] = []
    for warning in verdict.warnings:
        if warning.kind == "thread_failed" and warning.id in failures:
            by_cause.setdefault(looks.cause_of(failures[warning.id]), []).append(warning.id)
        else:
            others.append((WARNING, warning.message, Target("events", warning.id) if warning.id else None))
    found: list[tuple[Look, str, Target | None]] = []
    lost = {cause: len(set(ids).difference(subject.census.redone_by)) for cause, ids in by_cause.items()}
    for cause, ids in sorted(by_cause.items(), key=lambda item: (-lost[item[0]], item[0])):
        target = Target("thread", ids[0]) if len(ids) == 1 else Target("threads", f"failed {cause}")
        text = f"{count(len(ids), 'thread')} failed: {cause}"
        if redone := len(ids) - lost[cause]:
            text += f" ({redone:,} redone)"
        found.append((failed if lost[cause] else REDONE, text, target))
    if verdict.unknown:
        others.append((Look("?", FAINT), f"not understood: {', '.join(verdict.unknown)}", None))
    return found + others
