"""A report as plain text or as Markdown. Both are made from the same sections."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from donewatch.audit.report import FailedThread, Report, RunReport, Spend
from donewatch.text import count, duration, one_line

# A thousand failures must fit on one screen. `--json` has them all.
_SHOWN = 5
_CAUSES_SHOWN = 6


class Section(NamedTuple):
    title: str
    lines: Sequence[str | tuple[str]]
    """A line in a tuple belongs under the one before."""


def as_text(report: Report) -> str:
    blocks = []
    for title, lines in _sections(report):
        indented = [
            f"    {one_line(line[0])}" if isinstance(line, tuple) else f"  {one_line(line)}" for line in lines
        ]
        blocks.append("\n".join([one_line(title, 600), *indented]))
    return "\n\n".join(blocks)


def as_markdown(report: Report) -> str:
    blocks = []
    for number, (title, lines) in enumerate(_sections(report)):
        items = [
            f"  - {_inert(line[0])}" if isinstance(line, tuple) else f"- {_inert(line)}" for line in lines
        ]
        blocks += [f"{'###' if number else '##'} {_inert(title)}", "\n".join(items)]
    return "\n\n".join(filter(None, blocks))


def _inert(text: str) -> str:
    """No emphasis, link, image, HTML, mention or maths can come out of this."""
    text = re.sub(
        r"[\\`*\[\]|~#!$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )", r"\\\g<0>", one_line(text, 600)
    )
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # GitHub links addresses and mentions after unescaping, so only a joiner inside them stops it.
    return re.sub(r"(?i)@|:(?=//)|www(?=\.)", r"\g<0>&#8288;", text)


def _first[T](items: Sequence[T], shown: int = _SHOWN) -> tuple[Sequence[T], list[str]]:
    more = len(items) - shown
    return (items[:shown], [f"and {more:,} more"]) if more > 1 else (items, [])


def _sections(report: Report) -> Iterator[Section]:
    verdict = report.verdict
    cost = f"cost ${verdict.cost_usd}" if verdict.cost_usd else "no cost given"
    budget = f"budget ${verdict.budget_usd}" if verdict.budget_usd else "no budget"
    over = f", overshot by ${report.overshoot_usd}" if report.overshoot_usd else ""
    session = f"{verdict.session_id}: " if verdict.session_id else ""
    yield Section(
        f"{session}{verdict.state}",
        [verdict.summary, f"{cost}, {budget}{over}, {count(verdict.events, 'event')}"],
    )
    runs, more = _first(
        sorted(report.runs, key=lambda run: run.result == "completed" and not run.threads["failed"]), 10
    )
    yield from map(_run, runs)
    others, more_warnings = _first(
        [f"{w.kind}: {w.message}" for w in verdict.warnings if w.kind not in ("thread_failed", "tool_denied")]
    )
    for section in (
        Section("Other runs", more),
        _failures(
            [thread for thread in report.failed_threads if not thread.redone], "Failed and not redone", _SHOWN
        ),
        _failures(
            [thread for thread in report.failed_threads if thread.redone],
            "Failed, then redone by another thread",
            0,
        ),
        _repeats(report),
        Section("Warnings", [*others, *more_warnings]),
        Section("Cost outside runs", _spending(report.cost_outside_runs)),
        Section("Along the way", list(_along_the_way(report))),
        Section("Limits that were near", report.near_limits),
        Section("Could not read", report.not_read),
    ):
        if section.lines:
            yield section


def _took(seconds: float | None) -> str:
    return "" if seconds is None else f" in {duration(seconds)}"


def _phase_time(phase: dict[str, Any]) -> str:
    if phase["seconds"] is not None:
        return duration(phase["seconds"])
    return "open" if phase["started"] else "not started"


def _run(run: RunReport) -> Section:
    phases, more = _first([f"{phase['name']} ({_phase_time(phase)})" for phase in run.phases], 8)
    counts = ", ".join(
        f"{number:,} {kind}" for kind, number in run.threads.items() if number and kind != "total"
    )
    lines = [run.error] if run.error else []
    lines += [f"phases: {', '.join([*phases, *more])}"] if phases else []
    lines += [f"{count(run.threads['total'], 'thread')}: {counts}"] if counts else []
    title = f'Run "{run.name or run.id}": {run.result or run.status}{_took(run.seconds)}'
    return Section(title, [*lines, *_spending(run.cost)])


def _spending(spending: list[Spend]) -> list[str]:
    shown, more = _first(spending)
    return [
        f"{f'${spend.cost_usd}' if spend.cost_usd else 'no cost given'} for {spend.agent} on {spend.model}"
        f" ({count(spend.threads, 'thread')})"
        for spend in shown
    ] + more


def _failures(threads: list[FailedThread], title: str, tasks_shown: int) -> Section:
    by_cause = defaultdict(list)
    for thread in threads:
        by_cause[thread.cause].append(thread)
    groups, more_causes = _first(sorted(by_cause.values(), key=len, reverse=True), _CAUSES_SHOWN)
    lines: list[str | tuple[str]] = []
    for group in groups:
        message = f": {one_line(group[0].message, 70)}" if group[0].message else ""
        lines.append(f"{group[0].cause}, {count(len(group), 'thread')}{message}")
        if tasks_shown:
            # A retry that failed too is the same piece of lost work.
            by_task = defaultdict(list)
            for thread in group:
                by_task[thread.task or thread.id].append(thread)
            tasks, more = _first(list(by_task.values()), tasks_shown if len(groups) < 4 else 2)
            lines += [(_attempts(attempts),) for attempts in tasks] + [(line,) for line in more]
    tasks_lost = len({thread.task or thread.id for thread in threads})
    return Section(f"{title}: {count(tasks_lost, 'task')}", [*lines, *more_causes])


def _attempts(threads: list[FailedThread]) -> str:
    last = threads[-1]
    tries = f", {len(threads)} tries" if len(threads) > 1 else ""
    return f"{one_line(last.task or last.agent or 'task unknown', 100)} ({last.id}{tries})"


def _repeats(report: Report) -> Section:
    shown, more = _first(report.repeated_work, 3)
    lines = [f"{one_line(work['task'], 100)} ({len(work['thread_ids'])} times)" for work in shown]
    return Section(f"Done more than once: {count(len(report.repeated_work), 'task')}", lines + more)


def _along_the_way(report: Report) -> Iterator[str]:
    if report.confirmations:
        waited = duration(report.seconds_waiting_on_people)
        yield f"{waited} spent waiting on people, for {count(report.confirmations, 'confirmation')}"
    for (tool, by), number in Counter((call["tool"], call["by"]) for call in report.denied_calls).most_common(
        _SHOWN
    ):
        yield f"{count(number, 'call')} to {tool} denied by the {by}"
    if report.consultations:
        delivered = sum(consultation["delivered"] for consultation in report.consultations)
        yield f"{count(len(report.consultations), 'consultation')} of the advisor, {delivered} with advice"
    for outcome in report.outcomes[-_SHOWN:]:
        why = f": {outcome['explanation']}" if outcome["explanation"] else ""
        yield f"outcome {outcome['result'] or 'not graded'}{why}"
