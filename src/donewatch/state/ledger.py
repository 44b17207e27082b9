"""The facts of a session, added up.

Every method keeps the newest or the oldest of something, so a late fact can be applied as it comes.
The exceptions are `input` and `interrupt`, whose meaning depends on how things stood just then;
`History` sees to it that they are applied in their place.
"""

from typing import NamedTuple

from donewatch.state.position import NEVER, At
from donewatch.state.runs import Outcome, Run
from donewatch.state.threads import Failure, Thread, Threads


class Idle(NamedTuple):
    at: At
    reason: str | None
    names_calls: bool = False
    detail: str | None = None


class Fault(NamedTuple):
    at: At
    id: str | None
    type: str
    message: str | None
    retry: str | None = None

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


class Ledger:
    idle = Idle(NEVER, None)
    end_turn_at = NEVER
    calls_closed_at = NEVER
    running_at = NEVER
    terminated_at = NEVER
    input_at = NEVER
    interrupt_at = NEVER
    """The newest session-wide interrupt."""
    broad_interrupt_at = NEVER
    """The newest one that named no thread. One that names the primary spares the children."""
    cut_short_at = NEVER
    """The newest session-wide one that hit unfinished work."""
    budget_updated_at = NEVER
    run_ended_at = NEVER
    delegated_at = NEVER
    task_at = NEVER
    """Where the current task begins."""
    outcome: Outcome | None = None

    # These are too many to apply one by one. `History` sets them.
    request_at = NEVER
    message_at = NEVER
    call_at = NEVER

    def __init__(self) -> None:
        self.threads = Threads()
        self.runs: dict[str, Run] = {}
        self.open_runs: dict[str, Run] = {}
        self.outcomes: dict[str, Outcome] = {}
        # These three hold the current task's only.
        self.ended_runs: dict[str, Run] = {}
        self.errors: list[Fault] = []
        self.refused_runs: list[Fault] = []

    @property
    def work_at(self) -> At:
        """The agent's newest message, call or delegation."""
        return max(self.message_at, self.call_at, self.delegated_at)

    @property
    def status_at(self) -> At:
        """The newest event that changes what the session object would say."""
        return max(self.idle.at, self.running_at, self.input_at, self.interrupt_at)

    def calls_interrupted_at(self, thread_id: str | None) -> At:
        """The newest interrupt that closes this thread's calls. None is sure to on a run's thread."""
        thread = self.threads.by_id.get(thread_id or "")
        if thread is None or not thread.is_child:
            return self.interrupt_at
        return NEVER if thread.run else max(self.broad_interrupt_at, thread.interrupted_at)

    def begin_task(self, input_at: At) -> None:
        """The running events and start-up errors just before the input belong to the new task."""
        old_task_ends = max(self.idle.at, self.request_at, self.work_at)
        self.task_at = self.running_at if self.running_at > old_task_ends else input_at
        self.errors = [error for error in self.errors if error.at > old_task_ends]
        self.ended_runs = {run.id: run for run in self.ended_runs.values() if run.ended_at > self.task_at}
        self.refused_runs = []
        if self.outcome and self.outcome.is_final and self.outcome.graded_at < self.task_at:
            self.outcome = None
        self.threads.begin_task()

    def input(self, at: At, outcome_id: str | None) -> None:
        self.input_at = at
        if outcome_id is not None:
            self.outcome_seen(at, outcome_id)

    def interrupt(self, at: At, thread_id: str | None) -> None:
        if thread_id is None or self.threads.is_primary(thread_id):
            self.interrupt_at = at
            self.broad_interrupt_at = self.broad_interrupt_at if thread_id else at
            return
        thread = self.threads.get(thread_id)
        if not (thread.has_finished and thread.stopped_at > thread.tasked_at):
            thread.interrupted_at = at

    def session_running(self, at: At) -> None:
        self.running_at = max(self.running_at, at)

    def session_idle(self, at: At, reason: str, names_calls: bool, detail: str | None) -> None:
        if at > self.idle.at:
            self.idle = Idle(at, reason, names_calls, detail)
        if reason == "end_turn":
            self.end_turn_at = max(self.end_turn_at, at)
        if reason not in ("requires_action", "retries_exhausted"):
            self.calls_closed_at = max(self.calls_closed_at, at)

    def session_terminated(self, at: At) -> None:
        self.terminated_at = min(self.terminated_at or at, at)

    def session_error(self, at: At, event_id: str | None, kind: str, message: str | None, retry: str) -> None:
        self.errors.append(Fault(at, event_id, kind, message, retry))

    def budget_updated(self, at: At) -> None:
        self.budget_updated_at = max(self.budget_updated_at, at)

    def thread_created(self, at: At, thread_id: str, name: str | None, run_id: str | None) -> None:
        thread = self._child(thread_id, name)
        thread.created_at = min(thread.created_at or at, at)
        if run_id is None:
            self.delegated_at = max(self.delegated_at, at)
        elif thread.run is None:
            thread.run = self._run(run_id)
            thread.run.thread_ids.append(thread_id)
        self.threads.file(thread)

    def thread_status(self, at: At, thread_id: str, name: str | None, status: str, reason: str) -> None:
        thread = self.threads.get(thread_id, name)
        thread.first_status_at = min(thread.first_status_at or at, at)
        if status == "idle":
            thread.idle(at, reason)
        elif status == "terminated":
            thread.terminated_at = max(thread.terminated_at, at)
        else:
            thread.running_at = max(thread.running_at, at)
        self.threads.file(thread)

    def thread_tasked(self, at: At, thread_id: str, name: str | None) -> None:
        thread = self._child(thread_id, name)
        thread.tasked_at = max(thread.tasked_at, at)
        self.delegated_at = max(self.delegated_at, at)
        self.threads.file(thread)

    def thread_reported(self, at: At, thread_id: str, name: str | None, failure: str | None) -> None:
        thread = self._child(thread_id, name)
        thread.reported_at = max(thread.reported_at, at)
        if failure is not None:
            thread.fail(at, Failure("child_failed", failure))
        self.threads.file(thread)

    def run_created(self, at: At, run_id: str, name: str | None, phases: dict[str, str | None]) -> None:
        run = self._run(run_id)
        run.created_at, run.name = min(run.created_at or at, at), name
        for phase_id, phase_name in phases.items():
            run.phase(phase_id).name = phase_name
        self.delegated_at = max(self.delegated_at, at)

    def run_status(self, at: At, run_id: str, is_running: bool) -> None:
        run = self._run(run_id)
        if is_running:
            run.running_at = max(run.running_at, at)
        else:
            run.paused_at = max(run.paused_at, at)

    def run_phase(self, at: At, run_id: str, phase_id: str, has_ended: bool) -> None:
        phase = self._run(run_id).phase(phase_id)
        if has_ended:
            phase.ended_at = max(phase.ended_at, at)
        else:
            phase.started_at = max(phase.started_at, at)

    def run_error(self, at: At, run_id: str | None, event_id: str, kind: str, message: str | None) -> None:
        if run_id is None:
            self.refused_runs.append(Fault(at, event_id, kind, message))
        else:
            self._run(run_id)

    def run_ended(self, at: At, run_id: str, result: str, kind: str | None, message: str | None) -> None:
        run = self._run(run_id)
        if at > run.ended_at:
            run.ended_at, run.result, run.error_type, run.error_message = at, result, kind, message
        self.run_ended_at = max(self.run_ended_at, at)
        self.open_runs.pop(run_id, None)
        self.ended_runs[run_id] = run
        for thread_id in run.thread_ids:
            self.threads.file(self.threads.by_id[thread_id])

    def outcome_seen(self, at: At, outcome_id: str) -> Outcome:
        outcome = self.outcomes.setdefault(outcome_id, Outcome(outcome_id))
        outcome.first_at = min(outcome.first_at or at, at)
        # One outcome is active at a time: the newest.
        if self.outcome is None or outcome.first_at >= self.outcome.first_at:
            self.outcome = outcome
        return outcome

    def outcome_graded(self, at: At, outcome_id: str, result: str, explanation: str | None) -> None:
        self.outcome_seen(at, outcome_id).grade(at, result, explanation)

    def _child(self, thread_id: str, name: str | None) -> Thread:
        thread = self.threads.get(thread_id, name)
        thread.is_child = True
        return thread

    def _run(self, run_id: str) -> Run:
        if run_id not in self.runs:
            self.runs[run_id] = self.open_runs[run_id] = Run(run_id)
        return self.runs[run_id]
