"""The current task's warnings: signs that ended may not mean succeeded."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from donewatch.state.accounts import NO_REPORT, Account, failure_of
from donewatch.state.calls import Calls
from donewatch.state.position import NEVER
from donewatch.state.rules import Decision
from donewatch.state.situation import Situation
from donewatch.verdict import Caveat, State


def caveats(
    now: Situation, decision: Decision, calls: Calls, accounts: Mapping[str, Account]
) -> list[Caveat]:
    is_over = decision.state in (State.DONE, State.FAILED)
    ledger = now.ledger
    found = [*_failed_threads(now, is_over, accounts), *_runs(now, decision)]
    found += [*_errors(now, decision), *_missing_advice(now)]
    for call in sorted(calls.denied.values(), key=lambda call: (call.since, call.id)):
        if max(call.since, call.decided_at) > ledger.task_at:
            by = "the server's policy" if call.permission == "deny" else "a client"
            found.append(Caveat("tool_denied", call.id, f"{call.label} was denied by {by}"))
    if is_over and ledger.idle.reason == "end_turn" and ledger.work_at > ledger.task_at >= ledger.message_at:
        found.append(Caveat("no_output", None, "the agent worked, but wrote no message"))
    return found


def _failed_threads(now: Situation, is_over: bool, accounts: Mapping[str, Account]) -> Iterable[Caveat]:
    threads = now.ledger.threads
    if is_over or accounts:
        return _thread_warnings(now, is_over, accounts)
    if threads.failure_warnings is None:
        threads.failure_warnings = list(_thread_warnings(now, is_over, accounts))
    return threads.failure_warnings


def _thread_warnings(now: Situation, is_over: bool, accounts: Mapping[str, Account]) -> Iterator[Caveat]:
    threads, task_at = now.ledger.threads, now.ledger.task_at
    suspects = {thread for thread in threads.failed.values() if thread.failed_at > task_at}
    for thread_id, account in accounts.items():
        if account.failure and (thread := threads.by_id.get(thread_id)) and thread.stopped_at > task_at:
            suspects.add(thread)
    suspects.update(now.owed_reports if is_over else ())
    suspects.discard(threads.primary)
    for thread in sorted(suspects, key=lambda thread: (thread.born_at, thread.id)):
        if not thread.is_advisor:
            failure = failure_of(thread, accounts.get(thread.id)) or NO_REPORT
            yield Caveat("thread_failed", thread.id, f"{thread.label} failed: {failure}")


def _runs(now: Situation, decision: Decision) -> Iterator[Caveat]:
    for run in sorted(now.ledger.ended_runs.values(), key=lambda run: run.ended_at):
        if run.result == "stopped":
            yield Caveat("run_stopped", run.id, run.ending)
        elif run.result != "completed" and run.ending != decision.summary:
            yield Caveat("run_error", run.id, run.ending)
    for refusal in sorted(now.ledger.refused_runs):
        yield Caveat("run_error", refusal.id, f"a run was not started: {refusal}")


def _errors(now: Situation, decision: Decision) -> Iterator[Caveat]:
    """One warning for each type of error. The error that ends the work is the verdict's cause instead."""
    is_cause = decision.state in (State.WORKING, State.FAILED, State.TERMINATED)
    fatal = now.fatal_error if is_cause else None
    errors = sorted(
        (error for error in now.ledger.errors if error is not fatal), key=lambda e: (e.type, e.at)
    )
    for _, same in groupby(errors, key=lambda error: error.type):
        *earlier, last = same
        yield Caveat("session_error", last.id, f"{last} ({len(earlier) + 1} times)" if earlier else str(last))


def _missing_advice(now: Situation) -> Iterator[Caveat]:
    """Advice can come after its thread has ended, so only the turn's end makes it missing."""
    ledger = now.ledger
    is_paused = ledger.idle.reason in ("requires_action", "budget_reached")
    turn_ended_at = ledger.end_turn_at if is_paused else ledger.idle.at
    for thread in sorted(ledger.threads.delegates.values(), key=lambda thread: thread.born_at):
        is_overdue = ledger.task_at < thread.born_at < turn_ended_at and not now.works(thread)
        # The notice of a failure comes as a message too.
        has_advised = thread.reported_at not in (NEVER, thread.failed_at)
        if thread.is_advisor and is_overdue and not has_advised:
            yield Caveat("advice_missing", thread.id, "the advisor was consulted, but no advice came")
