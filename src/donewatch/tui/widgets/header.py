"""The lines on top of each screen: which session, its state, its cost, and the connection."""

from textual.strip import Strip

from donewatch.events.wire import budget_cents
from donewatch.text import count, duration, one_line
from donewatch.tui.drawing import looks
from donewatch.tui.drawing.ink import (
    ACCENT,
    ALERT,
    BAD,
    FAINT,
    clip,
    elapsed,
    gauge,
    joined,
    line,
    spread,
    time_of_day,
    wrapped,
)
from donewatch.tui.drawing.looks import CONNECTIONS, LOADING, STATES, STATUSES, WARNING, Look, money
from donewatch.tui.model.census import Status
from donewatch.tui.model.live import Live
from donewatch.tui.model.playback import Playback
from donewatch.tui.model.subject import Subject
from donewatch.tui.widgets.canvas import Canvas

_NEAR_THE_CAP = 0.8
_WORTH_TELLING = 20
_FARTHEST_FORECAST = 30 * 86400


class SessionHeader(Canvas):
    hugs_content = True

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self.subject = subject

    def paint(self, width: int, height: int) -> list[Strip]:
        subject = self.subject
        lines = [_title(subject, width), *self._state(width), _spending(subject, width)]
        if isinstance(subject, Playback):
            lines.append(_position(subject, width))
        elif isinstance(subject, Live) and subject.trouble and not subject.state.failure:
            lines.append(line((f"↻ What you see may be out of date: {one_line(subject.trouble)}", ALERT)))
        elif (left := subject.inquiry.left) > _WORTH_TELLING:
            lines.append(line(LOADING(f"Reading threads for causes and retries: {left:,} to go")))
        return lines

    def _state(self, width: int) -> list[Strip]:
        if (verdict := self.subject.verdict) is None:
            newest = self.subject.state.newest_time
            reached = f", up to {time_of_day(newest)}" if newest else ""
            return _badge(LOADING, "loading", count(len(self.subject.transcript), "event") + reached, width)
        why = verdict.summary
        if verdict.last_known_state:
            why += f" (last known: {verdict.last_known_state})"
        elif verdict.state.is_final and verdict.warnings:
            why += f"; {count(len(verdict.warnings), 'warning')}"
        look = STATES[verdict.state]
        is_stale = self.subject.connection == "reconnecting"
        return _badge(look._replace(style=FAINT) if is_stale else look, verdict.state, why, width)


class ThreadHeader(Canvas):
    hugs_content = True

    def __init__(self, subject: Subject, thread_id: str) -> None:
        super().__init__()
        self.subject, self.thread_id = subject, thread_id

    def paint(self, width: int, height: int) -> list[Strip]:
        subject, thread_id = self.subject, self.thread_id
        lines = [_title(subject, width)]
        if thread := subject.state.ledger.threads.by_id.get(thread_id):
            status = subject.census.statuses.get(thread_id, Status.IDLE)
            about = [
                thread.name,
                thread_id,
                looks.thread_time(subject, thread),
            ]
            lines += _badge(STATUSES[status], status, " · ".join(filter(None, about)), width)
        account = subject.state.accounts.get(thread_id)
        run = looks.run_name(thread.run) if thread and thread.run else None
        redone_by = subject.census.redone_by.get(thread_id)
        facts = (
            ("Run", run, ""),
            ("Task", account and account.task, ""),
            ("Cause", subject.census.failures.get(thread_id), BAD),
            ("Redone", redone_by and f"by {redone_by}", ""),
        )
        for name, fact, style in facts:
            for index, row in enumerate(wrapped(str(fact), width - 7, 2) if fact else ()):
                lines.append(line((("" if index else name).ljust(7), FAINT), (row, style)))
        return lines


def _title(subject: Subject, width: int) -> Strip:
    connection = line(CONNECTIONS[subject.connection])
    title = clip(
        (one_line(subject.title), "bold"), max(12, width - connection.cell_length - len(subject.id) - 4)
    )
    return spread(joined([title, (subject.id, FAINT if title else "bold")], "  "), connection, width)


def _badge(look: Look, word: str, why: str, width: int) -> list[Strip]:
    badge = line((f" {look.symbol} {word} ", f"bold reverse {look.style}"), " ")
    first, *rest = wrapped(why, width - badge.cell_length, 3)
    return [line(badge, first), *(line(" " * badge.cell_length, row) for row in rest)]


def _spending(subject: Subject, width: int) -> Strip:
    usage = subject.state.history.usage
    cost, budget = subject.meter.cost, usage.budget
    if subject.verdict is None or (subject.session is None and subject.state.failure):
        return line(("cost not known", FAINT))
    # A recording may not say what the budget is, or not yet.
    is_known = usage.cost is not None or (subject.session and budget_cents(subject.session) is None)
    no_budget = WARNING("no budget") if is_known else ""
    if cost is None:
        return joined([("no cost given", FAINT), f"budget {money(budget)}" if budget else no_budget])
    rate = None if subject.is_over else subject.meter.rate(subject.span[0])
    pace = ""
    if rate:
        pace = f"{money(rate * 60)}/min" if rate * 60 >= 1 else f"{money(rate * 3600)}/h"
    if not budget:
        return joined([line((money(cost), "bold"), " spent"), pace, no_budget])
    share, forecast = cost / budget, ""
    if cost >= budget:
        forecast = "at the cap"
    elif rate and (left := (budget - cost) / rate) < _FARTHEST_FORECAST:
        forecast = f"cap in about {duration(left)}"
    style = BAD if share >= 1 else ALERT if share >= _NEAR_THE_CAP else ACCENT
    spent = line((money(cost), "bold"), f" of {money(budget)} ")
    bar = gauge(share, max(6, min(40, width - 60)), style)
    return joined([line(spent, bar, f" {share:.0%}"), pace, forecast])


def _position(playback: Playback, width: int) -> Strip:
    done, total = (moment.time - playback.start.time for moment in (playback.moment, playback.end))
    events = f"event {playback.moment.events:,} of {playback.end.events:,}"
    where = joined([f"{elapsed(done)} of {elapsed(total)}", events, f"{playback.speed:g}x"])
    bar = gauge(done / total if total else 1, max(6, min(60, width - 58)), "")
    return line((time_of_day(playback.moment.time), "bold"), " ", bar, " ", where)
