"""One wait from start to end: the monitor, with all that the user asked for around it."""

import asyncio
from collections.abc import Iterable
from contextlib import AsyncExitStack, suppress
from typing import Literal

from donewatch.api.budget import Priority
from donewatch.api.service import Service
from donewatch.errors import ContactError, RecordingError, Refused, Undetermined
from donewatch.events.wire import Json, format_stamp
from donewatch.log import log
from donewatch.monitor.journal import Observer
from donewatch.monitor.monitor import Monitor
from donewatch.plan import Plan
from donewatch.recording import FORMAT_VERSION
from donewatch.state.position import NEVER, seconds
from donewatch.tasks import cancel
from donewatch.text import dollars
from donewatch.verdict import State, Verdict
from donewatch.version import __version__
lazy from donewatch.actions.on_change import OnChange
lazy from donewatch.actions.responder import Responder
lazy from donewatch.actions.send import send_message_to
lazy from donewatch.actions.stop import Stopper, StopResult
lazy from donewatch.audit import checks
lazy from donewatch.monitor import children
lazy from donewatch.recording.writer import Writer

type Mode = Literal["wait", "status", "follow"]
"""Until the verdict is final; one look; or until the session has ended."""

_SHORTEST_TIME_TO_ANCHOR = 30.0
_SHORTEST_TIME_FOR_CHECKS = 15.0
_TIME_TO_FINISH_SEND = 10.0


class _Recorder(Observer):
    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    def on_records(self, records: list[Json]) -> None:
        self._writer.write(records)


class Job:
    def __init__(
        self,
        service: Service,
        session_id: str,
        plan: Plan,
        mode: Mode = "wait",
        observers: Iterable[Observer] = (),
    ) -> None:
        self.monitor = Monitor(
            service,
            session_id,
            plan.criteria,
            recheck=plan.recheck,
            observers=observers,
            streams=mode != "status",
        )
        self.error: Exception | None = None
        """Why the verdict is `undetermined`."""
        self.timed_out = self.will_stop = False
        self.stops_if_cancelled = "signal" in plan.stop_on
        self._plan, self._mode, self._journal = plan, mode, self.monitor.journal
        self._writer = (
            Writer(plan.record, redact=plan.redact, overwrite=plan.overwrite) if plan.record else None
        )
        self._responder: Responder | None = None
        self._started = self.monitor.clock.elapsed()
        self._sending: asyncio.Task[None] | None = None
        self._children_read_to = NEVER

    async def run(self) -> Verdict:
        """Returns a verdict whatever goes wrong. If cancelled, it tells its observers the verdict so far."""
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.monitor)
            self._equip(stack)
            try:
                # Tasks start eagerly, to get this far. Whoever started this one goes first.
                await asyncio.sleep(0)
                await self._work()
            except asyncio.CancelledError:
                self.will_stop = self.stops_if_cancelled
                self._conclude()
                if self.will_stop:
                    await self._stop()
                raise
            except Exception as error:
                self._fail(error)
            self.will_stop = self.timed_out and "timeout" in self._plan.stop_on
            verdict = self._conclude()
            if self.will_stop:
                await self._stop()
            return verdict

    def _equip(self, stack: AsyncExitStack) -> None:
        plan, observers = self._plan, self._journal.observers
        stack.push_async_callback(lambda: cancel(self._sending))
        if self._writer:
            observers.insert(0, _Recorder(self._writer))
            stack.callback(self._writer.close)
        if plan.on_change:
            on_change = OnChange(plan.on_change, self.monitor.client.service)
            observers.append(on_change)
            stack.push_async_callback(on_change.aclose)
        if plan.policy or plan.confirm or plan.tools:
            self._responder = Responder(self.monitor, plan.policy, plan.confirm, plan.tools)
            observers.append(self._responder)
            stack.push_async_callback(self._responder.aclose)

    def _time_left(self, at_least: float = 0.0) -> float | None:
        timeout = self._plan.timeout
        return (
            None if timeout is None else max(at_least, self._started + timeout - self.monitor.clock.elapsed())
        )

    async def _work(self) -> None:
        monitor, plan = self.monitor, self._plan
        self._journal.note(
            "recording",
            version=FORMAT_VERSION,
            written_by=f"donewatch {__version__}",
            session_id=monitor.session_id,
            settings=plan.criteria._asdict(),
        )
        try:
            async with monitor.clock.timeout(self._time_left(_SHORTEST_TIME_TO_ANCHOR)):
                await self._anchor()
        except TimeoutError:
            doubt = "; the message may not have been sent" if plan.send else ""
            raise ContactError(f"the time limit came before the wait could begin{doubt}") from None
        while True:
            await self._reach_verdict()
            was_settled = monitor.is_settled
            await self._read_children()
            if monitor.is_settled and plan.criteria.checks:
                await self._check()
            is_overtaken = was_settled and not monitor.is_settled and self._mode == "wait"
            if self.timed_out or "max_cost" in monitor.state.checks or not is_overtaken:
                return
            # New work has begun meanwhile, so the checks vouch for nothing.
            self._journal.note("checks_void")

    async def _check(self) -> None:
        monitor, plan = self.monitor, self._plan
        try:
            async with monitor.clock.timeout(self._time_left(_SHORTEST_TIME_FOR_CHECKS)):
                await checks.run(monitor, plan.expect, plan.outputs, plan.verify)
        except TimeoutError:
            self.timed_out = True
        # Nothing has tended the stream meanwhile.
        if monitor.verdict().state is State.DONE and not (monitor.has_just_listed or monitor.state.ending):
            await monitor.look()

    async def _reach_verdict(self) -> None:
        monitor = self.monitor
        if self._mode == "status":
            await monitor.look()
            await children.read_askers(monitor, only_if_working=True)
        else:
            monitor.client.persists = True
            try:
                async with monitor.clock.timeout(self._time_left()) as limit:
                    await self._watch()
            except TimeoutError:
                if not limit.expired():  # It is the confirm callback's own.
                    raise
            if self._is_over_cost():
                await self._enforce_max_cost()
            elif not monitor.is_settled:
                self.timed_out = True
                await monitor.last_look()
                self.timed_out = not monitor.is_settled
        monitor.client.persists = False

    async def _anchor(self) -> None:
        """A wait that never sent its message would judge the task before, so this outlasts a short limit."""
        monitor, plan = self.monitor, self._plan
        if not (plan.after or plan.send):
            return
        # Set first, so that no verdict on the way there, and no recording cut short, can say `done`.
        self._journal.note("anchor", event_id=plan.after or "the message")
        await monitor.attach()
        if plan.after:
            await monitor.anchor(plan.after)
        elif plan.send and not monitor.state.ending:
            if self._is_over_cost():
                raise Refused(f"the message was not sent: {self._cost_reached}")
            # A signal must not cut the send short, or the stop would not know of the work that it starts.
            self._sending = asyncio.create_task(self._send(plan.send))
            await asyncio.wait([self._sending])
            self._sending.result()

    async def _send(self, text: str) -> None:
        monitor = self.monitor
        try:
            sent = await send_message_to(monitor, text)
        except Refused:
            await monitor.feed.get_session(Priority.CONFIRM)
            if not monitor.state.ending:
                raise
        else:
            await monitor.anchor(sent["id"], sent)

    async def _watch(self) -> None:
        monitor = self.monitor
        while True:
            await monitor.step()
            if self._responder and self._responder.error:
                raise self._responder.error
            if monitor.is_settled and (self._mode == "wait" or monitor.state.ending):
                return
            monitor.publish()
            if monitor.is_settled:
                await self._read_children()
            elif self._is_over_cost() or (self._has_waited_too_long() and await self._still_too_long()):
                return
            await monitor.rest()

    def _has_waited_too_long(self) -> bool:
        plan, now = self._plan, self._journal.now()
        situation = self.monitor.situation()
        if situation.ending or self._mode == "follow":
            return False
        # Nobody else is coming for a call whose answer was refused, so it gets the worker's limit too.
        ages = [
            (now - seconds(wait.since), limit)
            for wait in situation.waits
            for limit, applies in (
                (plan.blocked_timeout, wait.kind != "worker"),
                (plan.worker_timeout, wait.kind == "worker" or wait.call.refusal),
            )
            if applies and not (self._responder and self._responder.is_answering(wait.call))
        ]
        if situation.waits_on_unnamed_call:
            ages.append((now - seconds(situation.ledger.idle.at), plan.blocked_timeout))
        return any(limit is not None and age >= limit for age, limit in ages)

    async def _still_too_long(self) -> bool:
        """The answer may be queued, or on a child's thread, where no stream of ours shows it."""
        await self.monitor.look()
        await children.read_askers(self.monitor)
        return self._has_waited_too_long()

    def _is_over_cost(self) -> bool:
        cost, most = self.monitor.state.history.usage.cost, self._plan.max_cost
        return most is not None and (cost or 0) >= most and not self.monitor.decision().state.is_final

    @property
    def _cost_reached(self) -> str:
        cost, most = self.monitor.state.history.usage.cost or 0, self._plan.max_cost or 0
        return f"the cost (${dollars(cost)}) reached --max-cost (${dollars(most)})"

    async def _enforce_max_cost(self) -> None:
        log.warning("%s: %s", self.monitor.session_id, self._cost_reached)
        result = await self._stop()
        if not (result and result.outcome == "already_over" and self.monitor.is_settled):
            how = result.message if result else "not stopped: contact was lost"
            message = f"{self._cost_reached}; {how}"
            self._journal.note("check", name="max_cost", state=State.BUDGET_REACHED, message=message)

    async def _stop(self) -> StopResult | None:
        if self._responder:
            await self._responder.aclose()
        if self._sending:
            await asyncio.wait([self._sending], timeout=self.monitor.clock.for_network(_TIME_TO_FINISH_SEND))
        try:
            result = await Stopper(self.monitor, self._plan.stop_timeout).stop()
        except Undetermined as error:
            log.error("%s was not stopped: %s", self.monitor.session_id, error)
            return None
        log.warning("%s: %s", self.monitor.session_id, result.message)
        return result

    async def _read_children(self) -> None:
        monitor, read_to = self.monitor, self._children_read_to
        if self._plan.threads and monitor.state.history.newest > read_to and not monitor.feed.is_deleted:
            self._children_read_to = monitor.state.history.newest
            await children.read_changed(monitor, read_to)

    def _fail(self, error: Exception) -> None:
        self.error = error
        is_ours = isinstance(error, Undetermined)
        message = str(error) if is_ours else f"unexpected {type(error).__name__}: {error}"
        with suppress(RecordingError):
            self._journal.note(
                "failure",
                reason=getattr(error, "reason", None) if is_ours else Undetermined.reason,
                message=self.monitor.client.service.hide_key(message),
            )

    def _conclude(self) -> Verdict:
        end = format_stamp(now := round(self._journal.now(), 6))
        try:
            self._journal.note("end", at=end, confirmed=self.monitor.is_settled)
        except RecordingError as error:
            self._fail(error)
        verdict = self.monitor.verdict(now)
        observers, self._journal.observers = self._journal.observers, []
        for observer in observers:
            observer.on_conclusion(verdict)
        return verdict
