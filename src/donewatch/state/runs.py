"""Workflow runs and their phases, and outcomes."""

from collections.abc import Iterable
from functools import lru_cache

from donewatch.state.position import NEVER, At
from donewatch.verdict import RunSummary

_summary = lru_cache(maxsize=256)(RunSummary)  # Most of a verdict's runs are as in the one before.


class Phase:
    name: str | None = None
    started_at = NEVER
    ended_at = NEVER

    def __init__(self, phase_id: str) -> None:
        self.id = phase_id

    @property
    def label(self) -> str:
        return self.name or self.id

    @property
    def is_active(self) -> bool:
        return self.started_at > self.ended_at


class Run:
    name: str | None = None
    created_at = NEVER
    running_at = NEVER
    paused_at = NEVER
    ended_at = NEVER
    result: str | None = None
    error_type: str | None = None
    error_message: str | None = None

    def __init__(self, run_id: str) -> None:
        self.id = run_id
        self.phases: dict[str, Phase] = {}
        self.thread_ids: list[str] = []

    @property
    def label(self) -> str:
        return f'run "{self.name}"' if self.name else f"run {self.id}"

    @property
    def status(self) -> str:
        if self.ended_at:
            return "ended"
        if self.paused_at > self.running_at:
            return "paused"
        return "running" if self.running_at else "created"

    @property
    def current_phase(self) -> str | None:
        if self.ended_at:
            return None
        active = sorted((phase.started_at, phase.label) for phase in self.phases.values() if phase.is_active)
        return ", ".join(label for _, label in active) or None

    @property
    def summary(self) -> RunSummary:
        return _summary(self.id, self.name, self.status, self.result, self.current_phase)

    @property
    def ending(self) -> str:
        if self.result == "stopped":
            return f"{self.label} was stopped"
        detail = f": {self.error_message}" if self.error_message else ""
        return f"{self.label} ended with {self.error_type or self.result}{detail}"

    def phase(self, phase_id: str) -> Phase:
        return self.phases.setdefault(phase_id, Phase(phase_id))

    def is_made_good_by(self, runs: Iterable[Run]) -> bool:
        completed = (run for run in runs if run.result == "completed" and run.ended_at > self.ended_at)
        if self.result == "stopped":
            return any(run.created_at > self.created_at for run in completed)
        # Only a second attempt will do, or a small summary or a run beside it would hide the error.
        return any(run.name == self.name and run.created_at > self.ended_at for run in completed)


class Outcome:
    first_at = NEVER
    graded_at = NEVER
    result: str | None = None
    explanation: str | None = None

    def __init__(self, outcome_id: str) -> None:
        self.id = outcome_id

    @property
    def is_final(self) -> bool:
        return self.result not in (None, "needs_revision")

    def grade(self, at: At, result: str, explanation: str | None) -> None:
        if at > self.graded_at:
            self.graded_at, self.result, self.explanation = at, result, explanation
