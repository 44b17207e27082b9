"""Every rule about "done".

`TABLE` is read from the top and the first row that applies decides. Nothing falls through to `done`:
only its last row says so. `decide` then applies what can overrule the table: an anchor, the session
object, silence, and unreadable events. `qualify` comes last, with what the user asked for on top.

A false "done" is the worst fault, then a hang, then a false "failed".
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from donewatch.events.shapes import STOP_REASONS
from donewatch.state.position import seconds
from donewatch.state.situation import Damage, Situation
from donewatch.text import count, dollars, duration
from donewatch.verdict import Caveat, State

WAITS_FOR = {
    "confirmation": "approval",
    "tool_result": "its result",
    "worker": "a self-hosted worker",
    "elicitation": "an answer to an MCP server's question",
}
OVER = (State.DONE, State.FAILED, State.INTERRUPTED)


class Decision(NamedTuple):
    state: State
    reason: str
    summary: str


def _working(reason: str, summary: str) -> Decision:
    return Decision(State.WORKING, reason, summary)


def _failed(reason: str, summary: str) -> Decision:
    return Decision(State.FAILED, reason, summary)


def session_ended(now: Situation) -> Decision | None:
    """1. Terminated, archived or deleted: `done` or `failed` if it was that just before."""
    if now.ending is None:
        return None
    before = _read_table(now._replace(ending=None, status=None))
    was_at_work = now.awaited_input or now.ending_cut_a_run or now.ran_until_deleted
    if before.state in (State.DONE, State.FAILED) and not was_at_work:
        return before
    cause = f": {error}" if (error := now.fatal_error) else ""
    summary = f"the session was {now.ending.how} before the work was over{cause}"
    return Decision(State.TERMINATED, now.ending.how, summary)


def call_waits(now: Situation) -> Decision | None:
    """2. A call waits on a client, on any thread, even while the session runs."""
    if now.waits:
        # A worker needs nobody's attention, so it is named last.
        first = min(now.waits, key=lambda wait: wait.kind == "worker")
        age = "" if now.now is None else f" ({duration(now.now - seconds(first.since))})"
        others = f", and {count(len(now.waits) - 1, 'more call')}" if len(now.waits) > 1 else ""
        summary = f"{first.call.label} waits for {WAITS_FOR[first.kind]}{age}{others}"
        if first.call.refusal:
            summary += f"; our answer was not accepted: {first.call.refusal}"
        return Decision(State.BLOCKED, first.kind, summary)
    if now.waits_on_unnamed_call:
        return Decision(State.BLOCKED, "tool_result", "the session waits on a call that it does not name")
    return None


def nothing_began(now: Situation) -> Decision | None:
    """3. No input, no status, and nothing else that shows work."""
    return None if now.shows_work else Decision(State.NOT_STARTED, "no_input", "the session has had no input")


def interrupted(now: Situation) -> Decision | None:
    """4. An interrupt hit unfinished work, the session has idled since, and no input followed."""
    if not now.interrupt_stands:
        return None
    if now.ledger.idle.at < now.ledger.cut_short_at and now.status != "idle":
        return _working("interrupting", "an interrupt has yet to take effect")
    if now.woke_after_idle and now.status != "idle":
        return _working("turn", "the session is running again after an interrupt")
    if now.queued and now.in_grace:
        return _working("input_queued", "interrupted, but queued input may restart the work")
    still_open = f", with {count(runs, 'run')} still open" if (runs := len(now.ledger.open_runs)) else ""
    return Decision(State.INTERRUPTED, "interrupt", f"an interrupt ended the work{still_open}")


def turn_goes_on(now: Situation) -> Decision | None:
    """5. No idle yet, activity after it, or it asked for answers that have come."""
    if now.turn_is_open or now.ledger.idle.reason == "requires_action":
        return _working("turn", _who_works(now) or "the agent is working")
    return None


def budget_reached(now: Situation) -> Decision | None:
    """6. The idle is `budget_reached`. After a budget update the work restarts by itself."""
    if now.ledger.idle.reason != "budget_reached":
        return None
    if now.ledger.budget_updated_at > now.ledger.idle.at and now.in_grace:
        return _working("budget_updated", "the budget was changed; the work should resume")
    return _at_budget(now)


def others_work(now: Situation) -> Decision | None:
    """7. A child thread works, or an open run is not paused."""
    if who := _who_works(now):
        return _working("run" if now.active_runs else "thread", who)
    return None


def news_is_fresh(now: Situation) -> Decision | None:
    """8. A run's end or a subagent's report has yet to wake the agent."""
    if not now.in_grace:
        return None
    if now.owed_reports or now.late_stoppers:
        return _working("report_due", "a subagent has stopped, and its report may wake the agent")
    return _unread_news(now)


def turn_was_lost(now: Situation) -> Decision | None:
    """9. The idle is `retries_exhausted`, `refusal` or unknown. The server may yet restart by itself."""
    ledger, reason = now.ledger, str(now.ledger.idle.reason)
    if reason == "end_turn":
        return None
    is_unknown = reason not in STOP_REASONS
    if now.in_grace and (ledger.run_ended_at > ledger.end_turn_at or now.queued or is_unknown):
        return _working("may_restart", f"the turn ended with {reason}, but the server may restart it")
    if cause := ledger.idle.detail or now.fatal_error:
        return _failed(reason, f"the turn ended with {reason}: {cause}")
    return _failed(reason, f"the turn ended with {reason}{', which we do not know' if is_unknown else ''}")


def loose_ends(now: Situation) -> Decision | None:
    """10. Queued input, an open run, unread news, or an outcome with no final result."""
    if now.queued:
        return _working("input_queued", "input is queued and has not been picked up")
    if runs := now.ledger.open_runs:
        return _working("run_paused", f"{min(run.label for run in runs.values())} is paused")
    if news := _unread_news(now):
        return news
    if now.ledger.run_ended_at > now.ledger.idle.at:
        return _working("unread", "a run ended after the agent's last turn")
    if now.open_outcome:
        return _working("outcome", "the outcome has no final result")
    return None


def work_failed(now: Situation) -> Decision | None:
    """11. The outcome, a run or the turn itself came to nothing."""
    ledger, outcome = now.ledger, now.ledger.outcome
    if outcome and outcome.result != "satisfied":
        why = f": {outcome.explanation}" if outcome.explanation else ""
        return _failed("outcome", f"the outcome ended as {outcome.result}{why}")
    if not outcome and (lost := now.lost_runs):
        return _failed("run_stopped" if lost[0].result == "stopped" else "run_error", lost[0].ending)
    # A terminal error on a session that already idles ends the session, not the work.
    if (error := now.fatal_error) and (error.retry == "exhausted" or error.at < ledger.idle.at):
        return _failed("session_error", f"the turn was lost: {error}")
    if reason := now.primary_fault:
        return _failed(reason, f"the session idles, but the agent's own turn ended with {reason}")
    if ledger.input_at > max(ledger.work_at, outcome.graded_at if outcome else 0):
        return _failed("no_response", "the input got no message, call or delegation")
    return None


def turn_ended(now: Situation) -> Decision | None:
    """12. The idle is `end_turn`."""
    if now.ledger.idle.reason != "end_turn":
        return None
    summary = "the outcome is satisfied" if now.ledger.outcome else "the turn ended and nothing is left open"
    return Decision(State.DONE, "end_turn", summary)


TABLE: tuple[Callable[[Situation], Decision | None], ...] = (
    session_ended,
    call_waits,
    nothing_began,
    interrupted,
    turn_goes_on,
    budget_reached,
    others_work,
    news_is_fresh,
    turn_was_lost,
    loose_ends,
    work_failed,
    turn_ended,
)


def _read_table(now: Situation, rows: Sequence[Callable[[Situation], Decision | None]] = TABLE) -> Decision:
    for row in rows:
        if decision := row(now):
            return decision
    raise AssertionError("rows 9 and 12 cover every idle")


def decide(now: Situation) -> Decision:
    """Whether the work is over, and how."""
    if not now.says_running and (damage := min(filter(lambda d: _matters(d, now), now.damage), default=None)):
        summary = f"cannot read {damage.type} {damage.id}, and the verdict may depend on it ({damage.flaw})"
        return Decision(State.UNDETERMINED, "unreadable_event", summary)
    decision = _read_table(now)
    if now.ending:
        return decision
    if decision.state in OVER and now.awaited_input:
        decision = _working("input_queued", f"{now.awaited_input} has not been picked up")
    resumed = decision.state is State.BUDGET_REACHED and now.usage.has_room
    if now.says_running and (decision.state in OVER or resumed):
        decision = _working("session_running", f"the events show an idle, but the session says {now.status}")
    if decision.state is State.WORKING and now.status and now.is_silent:
        if now.usage.is_at_cap:
            return _at_budget(now)
        if not now.says_running:
            return Decision(State.STALLED, decision.reason, _why_stalled(decision))
    return decision


def qualify(
    decision: Decision, now: Situation, warnings: Sequence[Caveat], checks: Mapping[str, Decision]
) -> Decision:
    """Hold a decision against the user's own conditions: a cost guard, checks and `--fail-on`."""
    if guard := checks.get("max_cost"):
        return guard
    if decision.state is not State.DONE:
        return decision
    for check in checks.values():
        if check.state is not State.DONE:
            return check
    if pending := [name for name in now.criteria.checks if name not in checks]:
        return _working("checking", f"the work is over; checks still to pass: {', '.join(pending)}")
    if fatal := [warning for warning in warnings if warning.kind in now.criteria.fail_on]:
        more = f" (and {len(fatal) - 1:,} more)" if len(fatal) > 1 else ""
        return _failed(fatal[0].kind, fatal[0].message + more)
    remarks = [check.summary for check in checks.values() if check.summary]
    return decision._replace(summary="; ".join([decision.summary, *remarks]))


def input_begins_task(before: Situation) -> bool:
    """Input after a `done`, `failed` or `interrupted` begins a task; other input joins the current one."""
    return _state_of_turn(before) in OVER


def interrupt_cuts_work(before: Situation) -> bool:
    """An interrupt that arrives when the work is over, or has not begun, changes nothing."""
    return _state_of_turn(before) not in (*OVER, State.NOT_STARTED)


def _state_of_turn(before: Situation) -> State:
    # Rows 1 and 2 rest on more than stamped events. Row 5 or 7 holds wherever a call does.
    return _read_table(before, TABLE[2:]).state


def _matters(damage: Damage, now: Situation) -> bool:
    if not damage.at or damage.type.startswith("workflow_run."):
        return True
    if damage.type == "session.status_idle":
        return damage.at > now.ledger.idle.at
    return damage.at > now.ledger.task_at


def _who_works(now: Situation) -> str | None:
    runs, children = now.active_runs, now.working_children
    threads = count(len(children), "thread")
    if runs:
        first = min(runs, key=lambda run: (run.created_at, run.id))
        phase = f" ({first.current_phase})" if first.current_phase else ""
        who = f"{count(len(runs), 'run')} are open" if len(runs) > 1 else f"{first.label} is running{phase}"
        return f"{who}, {threads} at work" if children else who
    if len(children) == 1:
        return f"{children[0].name or children[0].id} is working"
    return f"{threads} are working" if children else None


def _unread_news(now: Situation) -> Decision | None:
    if runs := now.unread_runs:
        return _working("unread", f"the agent has not read the end of {min(run.label for run in runs)}")
    if children := now.unread_reports:
        return _working("unread", f"the agent has not read the report of {min(c.label for c in children)}")
    return None


def _at_budget(now: Situation) -> Decision:
    cost, budget = now.usage.cost, now.usage.budget
    spent = f" (${dollars(cost)} of ${dollars(budget)})" if cost is not None and budget is not None else ""
    return Decision(State.BUDGET_REACHED, "budget_reached", f"paused at the session's budget{spent}")


def _why_stalled(working: Decision) -> str:
    if working.reason in ("turn", "thread", "run"):
        return f"the session is idle and silent, but its {working.reason} never ended"
    return f"the session is idle and silent, but {working.summary}"
