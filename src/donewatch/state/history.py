"""Counts each event once and puts it in its place, however and whenever it arrives."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import islice

from donewatch.events.shapes import EVENT_TYPES, PREVIEW_TYPES, flaw_in, novelties, plainness_check
from donewatch.events.wire import INPUT_TYPES, Json, parse_stamp
from donewatch.state import rules
from donewatch.state.calls import Calls
from donewatch.state.intake import Fact, Intake
from donewatch.state.ledger import Ledger
from donewatch.state.position import NEVER, TIE_BITS, At, seconds
from donewatch.state.situation import Criteria, Damage, Situation
from donewatch.state.usage import Usage

_MAX_UNKNOWN = 100


type _Reader = Callable[[At, Json], Fact | None]


class History:
    def __init__(self) -> None:
        self.positions: dict[str, At] = {}
        """Every event by id; NEVER while it is queued."""
        self.calls = Calls(self.positions)
        self.usage = Usage()
        self.intake = Intake(self.calls, self.usage)
        self.queued_input: dict[str, str] = {}
        self.queued_interrupts: set[str] = set()
        self.unknown: set[str] = set()
        self.damage: dict[str, Damage] = {}
        self.newest = NEVER
        """The newest event, a termination aside."""
        self.deletion: Json | None = None
        self.revision = 0
        self._arrivals = 0
        self._readings: dict[str, tuple[Callable[[Json], bool], _Reader | None]] = {}
        self._facts: dict[At, Fact] = {}
        self._unapplied: list[At] = []
        self._ledger = Ledger()
        self._applied_to = self._judged_to = NEVER
        self._is_disordered = self._must_rebuild = False

    def add(self, events: Iterable[Json]) -> list[Json]:
        """Take events in, and return those that were new or had a new stamp."""
        news, positions, readings = [], self.positions, self._readings
        for event in events:
            # The hot path: a new, plain event that is later than all before it.
            try:
                is_plain, read = readings[event["type"]]
                event_id, arrival = event["id"], self._arrivals + 1
                at = parse_stamp(event["processed_at"]) << TIE_BITS | arrival
                is_usual = at > self.newest and event_id not in positions and event_id and is_plain(event)
            except KeyError, TypeError, ValueError:
                is_usual = False
            if is_usual:
                self._arrivals = arrival
                self.newest = positions[event_id] = at
                if read and (fact := read(at, event)):
                    self._keep(at, fact)
                news.append(event)
            elif self._add_with_care(event):
                news.append(event)
        self.revision += len(news)
        return news

    def _add_with_care(self, event: Json) -> bool:
        kind, stamp = event.get("type"), event.get("processed_at")
        if kind in PREVIEW_TYPES:
            return False
        if kind == "session.deleted":
            is_new, self.deletion = self.deletion is None, event
            return is_new
        kind = kind if isinstance(kind, str) else ""
        self._arrivals += 1
        at, flaw = NEVER, None
        try:
            if stamp is not None or not kind.startswith(("user.", "system.")):
                at = max(parse_stamp(stamp), 1) << TIE_BITS | self._arrivals
        except ValueError:
            flaw = f"processed_at: {str(stamp)[:40]!r} is not a time"

        # An interrupt can have an empty id, so it is known by its stamp.
        event_id = str(event.get("id") or f"{kind} {at >> TIE_BITS} {event.get('session_thread_id')}")
        before = self.positions.get(event_id)
        if before is not None and at >> TIE_BITS <= before >> TIE_BITS:
            is_mended = event_id in self.damage and at and kind in EVENT_TYPES and not flaw_in(event)
            if not is_mended:
                return False
        if not (at or flaw or event.get("id")) and kind in EVENT_TYPES:
            return False  # Its stamped copy could never be matched to it.
        if before:
            self._withdraw(before)
        self.positions[event_id] = at
        self.intake.is_repeat = bool(before) and event_id not in self.damage
        self.damage.pop(event_id, None)
        if NEVER < at < self.newest:
            self._is_disordered = True
            self._must_rebuild |= at < self._judged_to
        if kind != "session.status_terminated":
            self.newest = max(self.newest, at)
        self._read(event_id, kind, at, event, flaw)
        self.intake.is_repeat = False
        return True

    def _read(self, event_id: str, kind: str, at: At, event: Json, flaw: str | None) -> None:
        if kind not in EVENT_TYPES:
            self.calls.not_understood(event_id)
            if kind:
                self.report_unknown([kind])
            else:
                self.damage[event_id] = Damage(at, event_id, "event", "it has no type")
            return
        read = self.intake.reader(kind)
        if kind not in self._readings and kind != "session.status_terminated":
            self._readings[kind] = (plainness_check(kind), read)
        if flaw := flaw or flaw_in(event):
            self.calls.not_understood(event_id)
            if read:
                self.damage[event_id] = Damage(at, event_id, kind, flaw)
            return
        self.report_unknown(novelties(event))
        if kind in INPUT_TYPES and not at:
            self.queued_input[event_id] = kind
            return
        self.queued_input.pop(event_id, None)
        if kind == "user.interrupt":
            (self.queued_interrupts.discard if at else self.queued_interrupts.add)(event_id)
        # A queued answer has been accepted, so it counts; a queued interrupt has hit nothing yet.
        if read and (fact := read(at, event)) and at:
            self._keep(at, fact)

    def report_unknown(self, names: Iterable[str]) -> None:
        self.unknown.update(name[:200] for name in islice(names, max(0, _MAX_UNKNOWN - len(self.unknown))))

    def _keep(self, at: At, fact: Fact) -> None:
        self._facts[at] = fact
        self._unapplied.append(at)

    def _withdraw(self, at: At) -> None:
        """An event has a later stamp now, so its facts leave their old place."""
        was_fact = self._facts.pop(at, None) is not None
        self._must_rebuild |= was_fact or at < self._judged_to
        for marks in () if was_fact else self._marks:
            if at in marks:
                marks.remove(at)

    @property
    def _marks(self) -> tuple[list[At], list[At], list[At]]:
        return self.intake.requests, self.intake.messages, self.intake.own_calls

    def ledger(self, criteria: Criteria) -> Ledger:
        """The ledger, with every fact applied."""
        if self._is_disordered:
            for marks in self._marks:
                marks.sort()
            self._must_rebuild = self._must_rebuild or any(
                at < self._applied_to and self._facts[at][0] in (Ledger.input, Ledger.interrupt)
                for at in self._unapplied
            )
        if self._must_rebuild:
            self._ledger, self._unapplied = Ledger(), list(self._facts)
            self._applied_to = self._judged_to = NEVER
            self.calls.reopen()
        self._is_disordered = self._must_rebuild = False
        self._unapplied.sort()
        for at in self._unapplied:
            apply, *arguments = self._facts[at]
            if apply is Ledger.input or apply is Ledger.interrupt:
                self._judge_before(at, apply is Ledger.input, arguments[0], criteria)
            apply(self._ledger, at, *arguments)
            # A termination is not counted in `newest` either, so earlier events follow it unnoticed.
            if at > self._applied_to and apply is not Ledger.session_terminated:
                self._applied_to = at
        self._unapplied = []
        self._set_marks(self.newest + 1)
        return self._ledger

    def _judge_before(self, at: At, is_input: bool, target: str | None, criteria: Criteria) -> None:
        ledger = self._ledger
        self._judged_to = at
        self._set_marks(at)
        if is_input:
            if rules.input_begins_task(Situation(ledger, criteria, overlooks_wake_up=True)):
                ledger.begin_task(at)
        elif ledger.threads.is_primary(target):
            quiet = seconds(at) - seconds(max(self._applied_to, ledger.request_at, ledger.work_at))
            if rules.interrupt_cuts_work(Situation(ledger, criteria, quiet=quiet)):
                ledger.cut_short_at = at

    def _set_marks(self, before: At) -> None:
        self._ledger.request_at, self._ledger.message_at, self._ledger.call_at = (
            marks[index - 1] if (index := bisect_left(marks, before)) else NEVER for marks in self._marks
        )
