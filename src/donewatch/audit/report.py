"""Ended versus succeeded: what became of each run and thread of a session, over all its tasks."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from donewatch.events import objects
from donewatch.state.accounts import NO_REPORT, Finishers, failure_of
from donewatch.state.position import At, seconds
from donewatch.state.runs import Run
from donewatch.state.session import SessionState
from donewatch.state.threads import Failure, Thread
from donewatch.text import count, dollars, duration
from donewatch.verdict import Verdict

_NEAR = 0.8
_OPEN_RUNS, _AGENTS_PER_RUN, _SUBAGENTS, _RUN_LIFETIME = 10, 1000, 25, 24 * 3600


@dataclass(frozen=True, slots=True)
class FailedThread:
    id: str
    cause: str
    redone: bool
    message: str
    task: str | None
    agent: str | None
    run_id: str | None
    redone_by: str | None


@dataclass(frozen=True, slots=True)
class Spend:
    agent: str
    model: str
    threads: int
    cost_usd: str | None


@dataclass(frozen=True, slots=True)
class RunReport:
    id: str
    name: str | None
    status: str
    result: str | None
    error: str | None
    seconds: float | None
    phases: list[dict[str, Any]]
    threads: dict[str, int]
    cost: list[Spend]


@dataclass(frozen=True, slots=True)
class Report:
    verdict: Verdict
    runs: list[RunReport]
    failed_threads: list[FailedThread]
    repeated_work: list[dict[str, Any]]
    cost_outside_runs: list[Spend]
    denied_calls: list[dict[str, Any]]
    confirmations: int
    seconds_waiting_on_people: float
    consultations: list[dict[str, Any]]
    outcomes: list[dict[str, Any]]
    overshoot_usd: str | None
    near_limits: list[str]
    not_read: list[str]

    def to_dict(self) -> dict[str, Any]:
        """The verdict's keys, with fuller `runs`, and the report's own."""
        whole = asdict(self)
        return dict(whole.pop("verdict")) | whole


def build_report(state: SessionState, verdict: Verdict) -> Report:
    ledger, usage = state.ledger, state.history.usage
    children = [thread for thread in ledger.threads.by_id.values() if thread.is_child]
    workers = [thread for thread in children if not thread.is_advisor]
    flagged = {warning.id for warning in verdict.warnings if warning.kind == "thread_failed"}
    failures = {
        thread: failure
        for thread in workers
        if (
            failure := failure_of(thread, state.accounts.get(thread.id))
            or (thread.id in flagged and NO_REPORT)
        )
    }
    finishers = Finishers((thread for thread in workers if thread not in failures), state.accounts)
    listed = {thread.id: thread for thread in map(objects.Thread.from_service, state.listed_threads.values())}
    in_runs = {thread_id for run in ledger.runs.values() for thread_id in run.thread_ids}
    asked = [call for call in state.history.calls.by_id.values() if call.asks]
    waiting = {wait.call.id for wait in state.waits()}
    spans = [
        (call.at, call.decided_at or (state.history.newest if call.id in waiting else 0)) for call in asked
    ]
    overshoot = (usage.cost or 0) - usage.budget if usage.budget is not None else 0
    return Report(
        verdict,
        runs=[_run(state, run, failures, listed) for run in ledger.runs.values()],
        failed_threads=[_failed(state, thread, failure, finishers) for thread, failure in failures.items()],
        repeated_work=[
            {"task": state.accounts[threads[0].id].task, "thread_ids": [thread.id for thread in threads]}
            for threads in finishers.by_task.values()
            if len(threads) > 1
        ],
        cost_outside_runs=_spending(thread for thread in listed.values() if thread.id not in in_runs),
        denied_calls=_denied_calls(state),
        confirmations=len(asked),
        seconds_waiting_on_people=_time_covered(spans),
        consultations=[
            {
                "id": thread.id,
                "delivered": bool(thread.reported_at),
                "seconds": _span(thread.created_at, thread.stopped_at),
            }
            for thread in children
            if thread.is_advisor
        ],
        outcomes=[
            {"id": outcome.id, "result": outcome.result, "explanation": outcome.explanation}
            for outcome in ledger.outcomes.values()
        ],
        overshoot_usd=dollars(overshoot) if overshoot > 0 else None,
        near_limits=_near_limits(state),
        not_read=_not_read(state, workers),
    )


def _span(start: At, end: At) -> float | None:
    return round(seconds(end) - seconds(start), 3) if 0 < start <= end else None


def _time_covered(spans: list[tuple[At, At]]) -> float:
    """Calls that wait at the same time count once."""
    total, reached = 0.0, 0
    for start, end in sorted(spans):
        total += _span(max(start, reached), end) or 0.0
        reached = max(reached, end)
    return round(total, 3)


def _failed(state: SessionState, thread: Thread, failure: Failure, finishers: Finishers) -> FailedThread:
    account, redone_by = state.accounts.get(thread.id), finishers.who_redid(thread)
    return FailedThread(
        thread.id,
        failure.cause,
        redone=redone_by is not None,
        message=failure.message,
        task=account.task if account else None,
        agent=thread.name,
        run_id=thread.run.id if thread.run else None,
        redone_by=redone_by,
    )


def _run(
    state: SessionState, run: Run, failures: dict[Thread, Failure], listed: dict[str, objects.Thread]
) -> RunReport:
    threads = [state.ledger.threads.by_id[thread_id] for thread_id in run.thread_ids]
    counts = Counter(
        "failed" if thread in failures else "finished" if thread.has_finished else "unfinished"
        for thread in threads
    )
    return RunReport(
        run.id,
        run.name,
        run.status,
        run.result,
        error=run.ending if run.result not in (None, "completed", "stopped") else None,
        seconds=_span(run.created_at, run.ended_at),
        phases=[
            {
                "name": phase.label,
                "started": bool(phase.started_at),
                "seconds": _span(phase.started_at, phase.ended_at),
            }
            for phase in run.phases.values()
        ],
        threads={"total": len(threads)}
        | {kind: counts[kind] for kind in ("finished", "failed", "unfinished")},
        cost=_spending(listed[thread_id] for thread_id in run.thread_ids if thread_id in listed),
    )


def _spending(threads: Iterable[objects.Thread]) -> list[Spend]:
    groups: dict[tuple[str, str], list[int | None]] = defaultdict(list)
    for thread in threads:
        cost = thread.usage.list_cost.amount if thread.usage and thread.usage.list_cost else None
        groups[thread.agent.name or thread.agent.type, thread.agent.model_id or "unknown"].append(cost)
    totals = {key: sum(filter(None, costs)) for key, costs in groups.items()}
    return [
        Spend(*key, len(groups[key]), dollars(totals[key]) if set(groups[key]) != {None} else None)
        for key in sorted(groups, key=lambda key: (-totals[key], key))
    ]


def _denied_calls(state: SessionState) -> list[dict[str, Any]]:
    denied = {
        call_id: {"id": call_id, "tool": name, "thread_id": thread_id, "by": "server"}
        for thread_id, account in sorted(state.accounts.items())
        for call_id, name in account.denied_calls.items()
    }
    for call in state.history.calls.denied.values():
        by = "server" if call.permission == "deny" else "client"
        denied[call.id] = {"id": call.id, "tool": call.label, "thread_id": call.thread_id or "", "by": by}
    return [call | {"thread_id": call["thread_id"] or None} for call in denied.values()]


def _most_at_once(spans: Iterable[tuple[At, At]]) -> int:
    most = level = 0
    for _, step in sorted(edge for start, end in spans for edge in [(start, 1), (end, -1)] if edge[0]):
        level += step
        most = max(most, level)
    return most


def _near_limits(state: SessionState) -> list[str]:
    ledger, usage = state.ledger, state.history.usage
    near = []
    if usage.budget and usage.cost and usage.budget * _NEAR <= usage.cost <= usage.budget:
        near.append(f"${dollars(usage.cost)} of the ${dollars(usage.budget)} budget is spent")
    if (
        runs := _most_at_once((run.created_at, run.ended_at) for run in ledger.runs.values())
    ) >= _OPEN_RUNS * _NEAR:
        near.append(f"{runs} runs were open at once; the default limit is {_OPEN_RUNS}")
    subagents = [thread for thread in ledger.threads.by_id.values() if thread.is_subagent]
    if (most := _most_at_once((t.created_at, t.terminated_at) for t in subagents)) >= _SUBAGENTS * _NEAR:
        near.append(f"{most} subagents existed at once; the limit is {_SUBAGENTS}")
    for run in ledger.runs.values():
        if len(run.thread_ids) >= _AGENTS_PER_RUN * _NEAR:
            near.append(
                f"{run.label} had {len(run.thread_ids):,} threads; the limit is {_AGENTS_PER_RUN:,} agents"
            )
        if (
            lasted := _span(run.created_at, run.ended_at or state.history.newest) or 0
        ) >= _RUN_LIFETIME * _NEAR:
            near.append(f"{run.label} was open for {duration(lasted)}; the default lifetime is 24h")
    return near


def _not_read(state: SessionState, workers: list[Thread]) -> list[str]:
    gaps = [
        f"the own events of {count(number, 'thread')}: {cause}"
        for cause, number in Counter(state.unread_threads.values()).most_common(3)
    ]
    absent = [thread.id for thread in workers if thread.id not in state.unread_threads]
    if missing := sum(thread not in state.accounts for thread in absent):
        gaps.append(
            f"the own events of {count(missing, 'thread')}, so failures may be hidden: record with --threads"
        )
    if empty := sum(thread in state.accounts and not state.accounts[thread].has_events for thread in absent):
        gaps.append(f"the own events of {count(empty, 'thread')}: the service listed none")
    if workers and not state.listed_threads:
        gaps.append("the thread list, so there is no cost by agent and model")
    listed = [state.listed_threads[thread.id] for thread in workers if thread.id in state.listed_threads]
    if unpriced := sum(not thread.get("usage") for thread in listed):
        gaps.append(
            f"the cost of {count(unpriced, 'thread')}: the service gives it once a thread has stopped"
        )
    return gaps
