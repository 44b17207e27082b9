"""One session's state, fed with records.

A record is an event as the service sent it, or a note of ours, whose type starts with `donewatch.`.
A live wait and a replay feed the same records through here, so they cannot disagree.
"""

from collections.abc import Iterable
from itertools import groupby
from math import inf

from donewatch.events.shapes import STATUSES
from donewatch.events.wire import Json, budget_cents, cost_cents, dig, stamp_seconds, text_of
from donewatch.state import rules
from donewatch.state.accounts import Account
from donewatch.state.blockers import blockers
from donewatch.state.calls import RESULT_FIELDS, Wait
from donewatch.state.caveats import caveats
from donewatch.state.history import History
from donewatch.state.ledger import Ledger
from donewatch.state.position import NEVER, TIE_BITS, At, seconds
from donewatch.state.rules import Decision
from donewatch.state.situation import Criteria, Ending, Situation
from donewatch.text import dollars
from donewatch.verdict import State, Verdict

NOTE = "donewatch."


def is_note(record: Json) -> bool:
    return str(record.get("type")).startswith(NOTE)


class SessionState:
    def __init__(self, session_id: str | None = None, criteria: Criteria | None = None) -> None:
        self.session_id = session_id
        self.criteria = criteria or Criteria()
        self.history = History()
        self.is_recording = False
        self.session: Json | None = None
        self.listed_threads: dict[str, Json] = {}
        self.accounts: dict[str, Account] = {}
        self.unread_threads: dict[str, str] = {}
        """Threads whose own events could not be had, with the reason."""
        self.environment: str | None = None
        self.anchor: str | None = None
        self.is_partial = False
        """Whether we are in the middle of a catch-up."""
        self.checks: dict[str, Decision] = {}
        self.failure: Decision | None = None
        self._notes = 0
        self._page_end: str | None = None
        self._session_as_of = NEVER
        self._listed_as_stopped: dict[str, At] = {}
        self._sighted: set[str] = set()
        self._sighted_time = 0.0
        self._deleted_time: float | None = None

    def apply(self, records: Iterable[Json]) -> None:
        for are_notes, group in groupby(records, key=is_note):
            if are_notes:
                for note in group:
                    self.note(note)
            else:
                self.history.add(group)

    def note(self, note: Json) -> None:
        """Notes that bear on no verdict, and those of a later release, are passed over."""
        self._notes += 1
        match note["type"].removeprefix(NOTE):
            case "recording":
                self.is_recording = True
                self.session_id = note.get("session_id") or self.session_id
                settings = note.get("settings") or {}
                self.criteria = Criteria(**{k: settings[k] for k in Criteria._fields if k in settings})
            case "session":
                self._on_session(note["session"])
            case "threads":
                self._on_threads(note["threads"])
            case "thread_events":
                self._on_thread_events(note["thread_id"], note["events"])
            case "thread_unread":
                self.unread_threads[note["thread_id"]] = note["message"]
            case "environment":
                self.environment = note["kind"]
            case "anchor":
                self.anchor = note["event_id"]
            case "queued":
                self._sighted = set(self.history.queued_input)
                self._sighted_time = stamp_seconds(note["at"]) or 0.0
            case "answer":
                self._on_own_answer(note["call_id"], note.get("result"), note.get("refusal"))
            case "page":
                self.is_partial, self._page_end = note["more"], note.get("event_id")
            case "deleted":
                self._deleted_time = stamp_seconds(note["at"])
            case "check":
                self.checks[note["name"]] = Decision(State(note["state"]), note["name"], note["message"])
            case "checks_void":
                self.checks.clear()
            case "failure":
                self.failure = Decision(State.UNDETERMINED, note["reason"], note["message"])

    def _on_session(self, session: Json) -> None:
        self.session, self._session_as_of = session, self.history.newest
        self.session_id = self.session_id or session.get("id")
        self.history.usage.spent(cost_cents(session))
        self.history.usage.capped(self.history.newest, budget_cents(session))
        if session.get("status") not in (*STATUSES, None):
            self.history.report_unknown([f"session.status={session['status']}"])

    def _on_threads(self, threads: list[Json]) -> None:
        for thread in threads:
            self.listed_threads[thread["id"]] = thread
            if thread.get("status") in ("idle", "terminated"):
                self._listed_as_stopped[thread["id"]] = self.history.newest
            else:
                self._listed_as_stopped.pop(thread["id"], None)

    def _on_thread_events(self, thread_id: str, events: list[Json]) -> None:
        self.accounts.setdefault(thread_id, Account()).read(events)
        self.unread_threads.pop(thread_id, None)
        # The answer to a child's call may show on its own thread only.
        calls = self.history.calls
        for event in events:
            kind = str(event.get("type"))
            call_id = str(event.get(RESULT_FIELDS.get(kind, "tool_use_id")))
            if call_id in calls.by_id and kind in RESULT_FIELDS:
                calls.answered(call_id)
            elif call_id in calls.by_id and kind == "user.tool_confirmation":
                at = int((stamp_seconds(event.get("processed_at")) or 0) * 1e6) << TIE_BITS
                calls.confirmed(at, call_id, str(event.get("result")), str(event.get("id")))

    def _on_own_answer(self, call_id: str, result: str | None, refusal: str | None) -> None:
        """The service may never echo our answer to a child's call."""
        calls = self.history.calls
        if refusal and call_id in calls.by_id:
            calls.by_id[call_id].refusal = refusal
        elif result in ("allow", "deny"):
            calls.confirmed(NEVER, call_id, result)
        elif not refusal:
            calls.answered(call_id)

    @property
    def revision(self) -> int:
        """Grows whenever anything new is known."""
        return self.history.revision + self._notes

    @property
    def ledger(self) -> Ledger:
        return self.history.ledger(self.criteria)

    @property
    def newest_time(self) -> float:
        return seconds(max(self.history.newest, self.ledger.terminated_at))

    @property
    def has_unsighted_input(self) -> bool:
        """Whether a `donewatch.queued` note is due, to start the grace for input that has no stamp."""
        return not self._sighted.issuperset(self.history.queued_input)

    @property
    def unchecked_threads(self) -> list[str]:
        """Threads of the current task's runs whose own events we do not have whole."""
        threads = (thread for run in self.ledger.ended_runs.values() for thread in run.thread_ids)
        return [thread for thread in threads if thread not in self.accounts or thread in self.unread_threads]

    @property
    def ending(self) -> Ending | None:
        if terminated_at := self.ledger.terminated_at:
            how = "archived" if dig(self.session, "archived_at") else "terminated"
            return Ending(how, seconds(terminated_at))
        if archived_at := dig(self.session, "archived_at"):
            return Ending("archived", stamp_seconds(archived_at))
        if dig(self.session, "status") == "terminated":
            return Ending("terminated", None)
        if self.history.deletion or self._deleted_time:
            return Ending(
                "deleted", stamp_seconds(dig(self.history.deletion, "processed_at")) or self._deleted_time
            )
        return None

    def waits(self) -> list[Wait]:
        return [] if self.ending else self.history.calls.waiting(self.ledger, self.environment)

    def situation(self, now: float) -> Situation:
        """`now` is Unix time on the server's clock; infinity lets every grace run out."""
        history, ledger, ending = self.history, self.ledger, self.ending
        damage = list(history.damage.values())
        is_outdated = self._session_as_of < max([ledger.status_at, *(event.at for event in damage)])
        is_picked_up = self.anchor is None or history.positions.get(self.anchor)
        return Situation(
            ledger,
            self.criteria,
            quiet=self._quiet(now, ledger, ending),
            now=None if now == inf else now,
            waits=history.calls.waiting(ledger, self.environment),
            queued=list(history.queued_input),
            status=None if is_outdated else dig(self.session, "status"),
            ending=ending,
            usage=history.usage,
            listed_as_stopped=self._listed_as_stopped,
            awaited_input=None if is_picked_up else self.anchor,
            damage=damage,
        )

    def _quiet(self, now: float, ledger: Ledger, ending: Ending | None) -> float:
        since = seconds(self.history.newest)
        if ending and ending.time:
            now = min(now, ending.time)
            # What an archive itself stops is listed after it, and starts no grace.
            since = since if since < ending.time else seconds(ledger.status_at)
        if self.history.queued_input:
            since = max(since, self._sighted_time)
        return max(0.0, now - since)

    def verdict(self, now: float, *, is_confirmed: bool = True) -> Verdict:
        """An unconfirmed verdict is never final: it is `working` until the service has been asked again."""
        situation = self.situation(now)
        judged = rules.decide(situation)
        warnings = caveats(situation, judged, self.history.calls, self.accounts)
        decision = rules.qualify(judged, situation, warnings, self.checks)
        decision, last_known = self._as_far_as_known(decision, situation, is_confirmed)
        message_at, content = self.history.intake.last_message
        is_over = decision.state.is_final and decision.state is not State.UNDETERMINED
        is_final_message = is_over and message_at > situation.ledger.task_at
        usage = self.history.usage
        runs = sorted(situation.ledger.runs.values(), key=lambda run: (run.created_at, run.id))
        return Verdict(
            self.session_id,
            *decision,
            blockers=[] if self._has_read_nothing else blockers(situation, judged.state, self._name),
            warnings=warnings,
            unknown=sorted(self.history.unknown),
            runs=[run.summary for run in runs],
            final_message=(text_of(content) or None) if is_final_message else None,
            cost_usd=None if usage.cost is None else dollars(usage.cost),
            budget_usd=None if usage.budget is None else dollars(usage.budget),
            events=len(self.history.positions),
            last_known_state=last_known,
        )

    def _as_far_as_known(
        self, decision: Decision, situation: Situation, is_confirmed: bool
    ) -> tuple[Decision, State | None]:
        """The decision to give, and if that is `undetermined`, the last known state."""
        # After a failure a final state is still worth naming, but an unconfirmed `done` never is.
        needs_confirming = decision.state is State.DONE if self.failure else decision.state.is_final
        is_page_cut = self._page_end is not None and self._page_end not in self.history.positions
        if decision.reason == "max_cost":
            pass  # The guard's verdict stands, however its stop went.
        elif self.is_partial and situation.ending and situation.ending.how == "deleted":
            decision = Decision(State.TERMINATED, "deleted", "the session was deleted while we read it")
        elif self.is_partial or (is_page_cut and decision.state.is_final):
            decision = Decision(State.WORKING, "catching_up", "the history has not been read to its end")
        elif needs_confirming and not is_confirmed:
            decision = Decision(State.WORKING, "confirming", "asking the service whether the work is over")
        if self.failure:
            return self.failure, decision.state if self._knows_anything else None
        if decision.state is State.UNDETERMINED:
            before = rules.decide(situation._replace(damage=())).state
            return decision, State.WORKING if before is State.DONE else before
        return decision, None

    @property
    def _knows_anything(self) -> bool:
        return bool(self.session or self.history.positions or not self.failure)

    @property
    def _has_read_nothing(self) -> bool:
        return not self._knows_anything or (self.is_partial and not self.history.positions)

    @property
    def _name(self) -> str:
        """The session as it stands in a suggested command. A file's own word for it could be anything."""
        name = str(self.session_id)
        return name if self.session_id and name.replace("-", "_").isidentifier() else "SESSION"
