"""All that holds the work up, each with what would clear it."""

from collections.abc import Iterator
from functools import lru_cache

from donewatch.events.wire import format_stamp
from donewatch.state.calls import Wait
from donewatch.state.position import At, seconds
from donewatch.state.rules import WAITS_FOR
from donewatch.state.situation import Situation
from donewatch.text import dollars
from donewatch.verdict import Blocker, State


def blockers(now: Situation, state: State, session: str) -> list[Blocker]:
    if now.ending or state is State.DONE:
        return []
    found = [_call(wait, session) for wait in now.waits]
    if now.waits_on_unnamed_call:
        message = "the session waits on a call that it does not name; an interrupt clears it"
        found.append(_blocker("tool_result", None, now.ledger.idle.at, message))
    if state is State.BUDGET_REACHED or (now.usage.is_at_cap and not state.is_final):
        found.append(_budget(now, session))
    for group in (_runs(now), _threads(now, state), _rest(now, state, session)):
        found.extend(group)
    return found


@lru_cache(maxsize=256)  # Most of a verdict's blockers were in the one before.
def _blocker(kind: str, subject: str | None, at: At, message: str, thread: str | None = None) -> Blocker:
    return Blocker(kind, subject, thread, format_stamp(seconds(at)) if at else None, message)


def _call(wait: Wait, session: str) -> Blocker:
    call = wait.call
    remedy = {
        "confirmation": f"run `donewatch allow {session} {call.id}`, or `deny`",
        "tool_result": "send the result, or interrupt",
        "worker": "start a worker for the environment; if one lost the call, interrupt",
        "elicitation": "send a user.mcp_elicitation_response, or interrupt",
    }[wait.kind]
    message = f"{call.label} waits for {WAITS_FOR[wait.kind]}: {remedy}"
    if call.refusal:
        message += f"; our answer was not accepted: {call.refusal}"
    return _blocker(wait.kind, call.id, wait.since, message, call.thread_id)


def _budget(now: Situation, session: str) -> Blocker:
    if now.usage.cost is None:
        message = (
            f"there is no list cost, so only removing the budget helps: `donewatch budget {session} none`"
        )
    else:
        message = f"raise the budget above ${dollars(now.usage.cost)}: `donewatch budget {session} USD`"
    idle = now.ledger.idle
    return _blocker("budget", None, idle.at if idle.reason == "budget_reached" else 0, message)


def _runs(now: Situation) -> Iterator[Blocker]:
    for run in sorted(now.ledger.open_runs.values(), key=lambda run: (run.created_at, run.id)):
        if run.status == "paused":
            remedy = "is paused until the budget is raised or a message asks the agent to resume or stop it"
        else:
            remedy = "must end, by itself or because a message asks the agent to stop it"
        yield _blocker("run", run.id, run.created_at, f"{run.label} {remedy}; its lifetime keeps passing")
    for run in sorted(now.unread_runs, key=lambda run: run.ended_at):
        message = f"the agent must read the end of {run.label}; if it does not wake, send a message"
        yield _blocker("run", run.id, run.ended_at, message)


def _threads(now: Situation, state: State) -> Iterator[Blocker]:
    working = sorted(now.working_children, key=lambda thread: (thread.began_at, thread.id))
    for thread in working:
        kind, message = "thread", f"{thread.label} must finish"
        if thread.is_advisor:
            kind, message = "advisor", "the advisor must finish its consultation"
        yield _blocker(kind, thread.id, thread.began_at, message, thread.id)
    for thread in sorted(now.unread_reports, key=lambda thread: thread.reported_at):
        message = f"the agent must read the report of {thread.label}; if it does not wake, send a message"
        yield _blocker("thread", thread.id, thread.reported_at, message, thread.id)
    if state is State.WORKING:
        for thread in sorted({*now.owed_reports, *now.late_stoppers} - {*working}, key=lambda t: t.id):
            message = f"{thread.label} has stopped; its report must be read, or the grace must pass"
            yield _blocker("thread", thread.id, thread.stopped_at, message, thread.id)


def _rest(now: Situation, state: State, session: str) -> Iterator[Blocker]:
    if outcome := now.open_outcome:
        yield _blocker(
            "outcome", outcome.id, outcome.first_at, "the grader must give the outcome a final result"
        )
    for event_id in sorted({*now.queued, *filter(None, [now.awaited_input])}):
        yield _blocker("input", event_id, 0, "the agent must pick up this queued input")
    if state is State.NOT_STARTED:
        yield _blocker("input", None, 0, f"send the first message: `donewatch send {session} TEXT`")
    elif state is State.STALLED:
        message = f"nothing will restart the work but a message: `donewatch send {session} TEXT`"
        yield _blocker("turn", None, now.ledger.idle.at, message)
    elif state is State.WORKING or (state is State.BLOCKED and now.turn_is_open):
        since = max(now.ledger.running_at, now.ledger.input_at)
        yield _blocker("turn", None, since, "the agent must end its turn and the session must go idle")
