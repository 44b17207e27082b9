"""Stops a session in the order that works.

No client event ends a run, so first the agent is asked to stop its runs. Once they have ended, an
interrupt stops what is left. Only what the service has confirmed is reported as stopped.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from donewatch.actions.answers import send_confirmation, send_result
from donewatch.actions.send import send_interrupt, send_message_to
from donewatch.api.budget import Priority
from donewatch.api.client import path_of
from donewatch.api.faults import BadRequest
from donewatch.errors import ContactError, Refused
from donewatch.log import log
from donewatch.monitor.monitor import Monitor
from donewatch.text import count
from donewatch.verdict import State, Verdict

STOP_REQUEST = (
    "Stop all of your open workflow runs now. Do not start or resume any run, and do no further work. "
    "Then end your turn."
)
_WHY_DENIED = "The session is being stopped."
_PROMPT_RECHECK = 2.0
_LONGEST_WAIT_FOR_IDLE = 30.0
_OVERTIME = 30.0
_MAX_INTERRUPTS = 5
_TIME_TO_WAKE = 3.0


@dataclass(frozen=True, slots=True)
class StopResult:
    outcome: str
    """`stopped`, `already_over`, `refused` or `timed_out`."""
    message: str
    archived: bool
    verdict: Verdict

    @property
    def exit_code(self) -> int:
        return {"refused": 1, "timed_out": 7}.get(self.outcome, 0)


class Stopper:
    def __init__(self, monitor: Monitor, timeout: float) -> None:
        self._monitor, self._clock = monitor, monitor.clock
        self._deadline = self._clock.elapsed() + timeout
        # Time is kept back for the interrupt, which is sent whether or not the agent complies.
        self._reserve = min(timeout / 4, _LONGEST_WAIT_FOR_IDLE)
        self._asked_about: set[str] = set()
        self._obstacle: str | None = None
        self._interrupted_time = 0.0
        monitor.recheck = min(monitor.recheck, _PROMPT_RECHECK)
        monitor.client.persists = False

    async def stop(self, archive: bool = False) -> StopResult:
        try:
            async with self._clock.timeout(self._deadline + _OVERTIME - self._clock.elapsed()):
                return await self._stop(archive)
        except TimeoutError:
            raise ContactError("the time ran out while our requests were held up") from None

    async def _stop(self, archive: bool) -> StopResult:
        monitor = self._monitor
        await monitor.attach()
        await monitor.look()
        if self._is_at_rest() and not monitor.state.ledger.open_runs.keys() - self._runs_of_ended_session():
            outcome, message = "already_over", f"nothing to stop: the session is {monitor.decision().state}"
            if monitor.decision().state is State.BUDGET_REACHED:
                message += ", and stays paused unless its budget is raised"
        else:
            await self._bring_to_rest()
            outcome, message = self._how_it_went()
        is_archived = bool(monitor.state.ending and monitor.state.ending.how == "archived")
        if archive and not monitor.state.ending:
            if outcome == "timed_out":
                message += "; not archived"
            elif refusal := await self._archive():
                outcome, message = "refused", f"{message}; not archived: {refusal}"
            else:
                is_archived = True
                outcome, message = ("stopped", "stopped") if outcome == "refused" else (outcome, message)
                message += "; archived"
        return StopResult(outcome, message, is_archived, monitor.verdict())

    def _runs_of_ended_session(self) -> set[str]:
        return set(self._monitor.state.ledger.open_runs) if self._monitor.state.ending else set()

    def _is_at_rest(self) -> bool:
        """Nothing runs, and nothing is about to restart by itself."""
        situation, decision = self._monitor.situation(), self._monitor.decision()
        if situation.ending or decision.state is State.NOT_STARTED:
            return True
        if situation.status != "idle" or decision.state in (State.BLOCKED, State.UNDETERMINED):
            return False
        return self._monitor.is_settled or not (situation.in_grace or situation.turn_is_open)

    def _stays_at_rest(self) -> bool:
        """An interrupt does not always cancel the turn in which the agent would read a run's end."""
        situation = self._monitor.situation()
        has_news = situation.unread_runs or situation.unread_reports
        is_early = self._clock.elapsed() < self._interrupted_time + _TIME_TO_WAKE
        return self._is_at_rest() and not (has_news and is_early)

    def _unasked_runs(self) -> set[str]:
        return self._monitor.state.ledger.open_runs.keys() - self._asked_about

    async def _bring_to_rest(self) -> None:
        monitor = self._monitor
        for _ in range(_MAX_INTERRUPTS):
            while self._unasked_runs() and not monitor.state.ending and await self._ask_to_stop_runs():
                await self._until(
                    lambda: (
                        not monitor.state.ledger.open_runs
                        or bool(self._unasked_runs())
                        or self._cannot_comply()
                    ),
                    self._deadline - self._reserve,
                )
            if monitor.state.ending or (self._is_at_rest() and not monitor.state.ledger.open_runs):
                return
            log.info("%s: interrupting", monitor.session_id)
            has_restarted = self._restart_watch()
            with suppress(BadRequest):  # It has just ended, which the next step will show.
                await send_interrupt(monitor)
            self._interrupted_time = self._clock.elapsed()
            await self._release_calls(of_runs_only=True)

            def is_decided(has_restarted: Callable[[], bool] = has_restarted) -> bool:
                return self._stays_at_rest() or bool(self._unasked_runs()) or has_restarted()

            await self._until(is_decided, max(self._deadline, self._clock.elapsed() + 1))
            if self._clock.elapsed() >= self._deadline or (self._is_at_rest() and not self._unasked_runs()):
                return

    def _restart_watch(self) -> Callable[[], bool]:
        """Queued input, or the news of a run's end, can start a new turn behind an interrupt sent now."""
        state, before = self._monitor.state, self._monitor.situation()
        sent_at, was_idle = state.history.newest, before.status == "idle" and not before.waits

        def has_restarted() -> bool:
            ledger = state.ledger
            has_woken = max(ledger.running_at, ledger.request_at) > max(ledger.idle.at, sent_at)
            return ledger.input_at > sent_at or (has_woken and (was_idle or ledger.idle.at > sent_at))

        return has_restarted

    def _cannot_comply(self) -> bool:
        if self._monitor.is_settled and self._monitor.decision().state is State.BUDGET_REACHED:
            self._obstacle = "the session is at its budget, so the agent cannot act"
        return self._obstacle is not None

    async def _ask_to_stop_runs(self) -> bool:
        monitor = self._monitor
        runs = self._unasked_runs()
        self._asked_about |= runs
        log.info("%s: asking the agent to stop %s", monitor.session_id, count(len(runs), "run"))
        for is_last_try in (False, False, True):
            try:
                await send_message_to(monitor, STOP_REQUEST)
            except BadRequest as refusal:
                await monitor.look()
                if monitor.situation().usage.is_at_cap or monitor.decision().state is State.BUDGET_REACHED:
                    self._obstacle = (
                        "the session is at its budget and takes no message; the budget was not raised"
                    )
                    return False
                if is_last_try or monitor.state.ending:
                    self._obstacle = str(refusal)
                    return False
                # A session that waits on a call takes no message.
                await self._release_calls(of_runs_only=False)
                soon = min(self._deadline - self._reserve, self._clock.elapsed() + 5)
                await self._until(lambda: monitor.decision().state is not State.BLOCKED, soon)
            else:
                if any(
                    monitor.state.ledger.threads.is_primary(w.call.thread_id) for w in monitor.state.waits()
                ):
                    await self._release_calls(of_runs_only=False)
                return True
        return False

    async def _release_calls(self, of_runs_only: bool) -> None:
        """An interrupt may not close a call on a run's thread or at the budget, so we turn those down."""
        monitor, situation = self._monitor, self._monitor.situation()
        needs_interrupt = situation.waits_on_unnamed_call
        for call, kind, _ in monitor.state.waits():
            thread = monitor.state.ledger.threads.by_id.get(call.thread_id or "")
            outlasts_interrupt = situation.usage.is_at_cap or (thread and thread.run)
            with suppress(Refused):
                if not outlasts_interrupt or not (kind == "confirmation" or call.is_custom):
                    needs_interrupt = True
                elif kind == "confirmation":
                    await send_confirmation(monitor, call, "deny", _WHY_DENIED)
                else:
                    await send_result(monitor, call, _WHY_DENIED, is_error=True)
        if needs_interrupt and not of_runs_only:
            await send_interrupt(monitor)

    async def _until(self, condition: Callable[[], bool], deadline: float) -> None:
        monitor = self._monitor
        while True:
            await monitor.step()
            if condition() or monitor.state.ending or self._clock.elapsed() >= deadline:
                return
            await monitor.rest()

    def _how_it_went(self) -> tuple[str, str]:
        monitor = self._monitor
        if ending := monitor.state.ending:
            return "stopped", f"stopped: the session was {ending.how}"
        still_open = ", ".join(run.label for run in monitor.state.ledger.open_runs.values())
        if still_open and self._obstacle:
            return "refused", f"not stopped: {self._obstacle}. It was interrupted; still open: {still_open}"
        if still_open:
            return (
                "timed_out",
                f"not stopped: the agent did not comply in time; interrupted; still open: {still_open}",
            )
        if not self._is_at_rest():
            doubt = "it may restart" if monitor.situation().status == "idle" else "no idle came"
            return "timed_out", f"not stopped: it was interrupted, but {doubt} ({monitor.decision().summary})"
        return "stopped", "stopped: no run is open and the session is idle"

    async def _archive(self) -> BadRequest | None:
        monitor = self._monitor
        # The stored status trails the idle, and a session that says `running` cannot be archived.
        for tries_left in reversed(range(10)):
            refusal = None
            try:
                await monitor.client.post(
                    path_of("sessions", monitor.session_id, "archive"), None, is_repeatable=True
                )
            except BadRequest as error:
                refusal = error
            await monitor.feed.get_session(Priority.CONFIRM)
            if monitor.state.ending:
                await monitor.look()
                return None
            if refusal and (refusal.code == "workflow_run_open" or not tries_left):
                return refusal
            await self._clock.sleep(0.2)
        return BadRequest("the service took the request, but the session does not show as archived")
