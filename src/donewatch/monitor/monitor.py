"""Follows one live session, and asks the service again before any verdict is final."""

import asyncio
import random
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

from donewatch.api.budget import Priority
from donewatch.api.client import Client, path_of
from donewatch.api.feed import Feed
from donewatch.api.service import Service
from donewatch.errors import ContactError, CredentialsError, Refused, SessionNotFound
from donewatch.events.wire import Json, dig, format_stamp
from donewatch.monitor.journal import Journal, Observer
from donewatch.state import rules
from donewatch.state.position import At
from donewatch.state.rules import Decision
from donewatch.state.session import SessionState
from donewatch.state.situation import Criteria, Situation
from donewatch.tasks import cancel
from donewatch.verdict import State, Verdict

# Reasons for `working` that the session object or the thread list may settle without any event, and
# how many quick looks each gets before it is left to the rechecks.
_DOUBTS = {"session_running": 8, "interrupting": 8, "thread": 1}
_RACE_LOOKS = 2
_SECOND_LOOK = 2.0
_LIST_LAG = (0.2, 0.4, 0.8, 1.6)
_SEAM_LAG = (*_LIST_LAG, 2.0, 2.0, 2.0, 3.0, 3.0)
_LIST_STAYS_FRESH = 2.0
_LAST_LOOK = 5.0
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.25


class Monitor:
    """Call `step` and `rest` in turn, or `run`. Use it with `async with`."""

    def __init__(
        self,
        service: Service,
        session_id: str,
        criteria: Criteria | None = None,
        *,
        recheck: float = 30.0,
        observers: Iterable[Observer] = (),
        streams: bool = True,
        previews: bool = False,
    ) -> None:
        self.session_id, self.recheck = session_id, recheck
        self.state = SessionState(session_id, criteria)
        self.client, self.clock = Client(service), service.clock
        self.journal = Journal(self.state, service, observers)
        self.feed = Feed(self.client, session_id, self.journal, streams=streams, previews=previews)
        self._confirmed: tuple[State, At] | None = None
        self._question: tuple[State, str, At] | None = None
        self._looks = 0
        self._rechecking: asyncio.Task[None] | None = None
        self._look_time = self._recheck_time = 0.0
        self._revision_at_recheck = 0
        self._is_fresh = self._asked_environment = False
        self._judge_again_at = 0.0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.shield(self._close())  # Or a second cancellation would leave a socket open.

    async def _close(self) -> None:
        await self._drop_recheck()
        await self.feed.aclose()
        await self.client.__aexit__()

    def situation(self) -> Situation:
        if self.state.has_unsighted_input:
            self.journal.note("queued", at=format_stamp(self.journal.now()))
        return self.state.situation(self.journal.now())

    def decision(self) -> Decision:
        return rules.decide(self.situation())

    @property
    def is_settled(self) -> bool:
        """Whether the verdict is final, and the service has confirmed it."""
        return self._confirmed is not None and self._confirmed == (
            self.decision().state,
            self.state.ledger.status_at,
        )

    @property
    def has_just_listed(self) -> bool:
        return self.client.service.time.now() - self.feed.listed_time < _LIST_STAYS_FRESH

    def verdict(self, now: float | None = None) -> Verdict:
        return self.state.verdict(now or self.journal.now(), is_confirmed=self.is_settled)

    def publish(self) -> None:
        started = time.perf_counter()
        if self.journal.observers:
            verdict = self.verdict()
            for observer in self.journal.observers:
                observer.on_verdict(verdict)
        ended = time.perf_counter()
        self._judge_again_at = ended + min(max((ended - started) * 10, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    async def run(self) -> None:
        """Follow the session past any verdict, until it has ended or this is cancelled."""
        self.client.persists = True
        while True:
            await self.step()
            self.publish()
            if self.is_settled and self.state.ending:
                return
            await self.rest()

    async def attach(self) -> None:
        """Connect or reconnect, if that is due."""
        if not await self.feed.needs_catch_up():
            return
        await self._drop_recheck()
        if await self.feed.connect():
            self._is_fresh, self._revision_at_recheck = True, self.state.history.revision
            self._schedule_recheck()

    async def anchor(self, event_id: str, sent: Json | None = None) -> None:
        """Count no verdict until this input has been picked up. `sent` is the reply to our own send."""
        self.journal.note("anchor", event_id=event_id)
        if sent:
            # The reply's stamp may not last. The stream or the list will bring the real one.
            await self.journal.take([sent | {"processed_at": None}])
            return
        for delay in (0, *_LIST_LAG):
            if delay:
                await self.clock.sleep(delay)
                await self.feed.list_again()
            if event_id in self.state.history.positions:
                return
        raise Refused(f"{event_id} is not among the events of {self.session_id}")

    async def step(self) -> None:
        """Do whatever is due: reconnect, confirm a verdict, settle a doubt, or recheck."""
        if self._rechecking and self._rechecking.done():
            ended, self._rechecking = self._rechecking, None
            ended.result()
        await self.attach()
        await self._learn_environment()
        if self._rechecking and self.state.is_partial:
            return
        if self._is_look_due():
            await self._confirm(is_thorough=self._looks >= _RACE_LOOKS or not self.feed.is_live)
        elif not self._rechecking and self.clock.elapsed() >= self._recheck_time:
            # It may queue long for the read budget, and must hold up no verdict and no approval meanwhile.
            self._rechecking = asyncio.create_task(self._recheck())
            self._rechecking.add_done_callback(lambda _: self.feed.changed.set())
            self._schedule_recheck()
        self._is_fresh = False

    async def rest(self) -> None:
        """Until something happens, or the passing of time might matter."""
        # In a burst, reading events comes before judging them.
        if (pause := self._judge_again_at - time.perf_counter()) > 0:
            await asyncio.sleep(pause)
        criteria, now = self.state.criteria, self.clock.elapsed()
        tick = min(limit / 4 for limit in (criteria.grace, criteria.stall_timeout, 4.0) if limit)
        due = [moment - now for moment in (self._recheck_time, self._look_time) if moment > now]
        await self.feed.wait_for_change(max(0.01, min([tick, *due])))

    async def look(self) -> None:
        """Bring the verdict up to date, once and briefly."""
        await self._drop_recheck()
        if not self.feed.is_caught_up:
            self._is_fresh = await self.feed.catch_up(Priority.CONFIRM)
        await self._learn_environment()
        for delay in (0, *_LIST_LAG):
            if delay:
                await self.clock.sleep(delay)
            await self._confirm(is_thorough=True)
            self._is_fresh = False
            decision = self.decision()
            if self.is_settled or not (decision.state.is_final or decision.reason == "session_running"):
                return

    async def last_look(self) -> None:
        """At a time limit. Raises if contact is lost, rather than pass stale news off as a verdict."""
        client, allowed = self.client, self.clock.for_network(_LAST_LOOK)
        is_only_slow = False

        def expire() -> None:
            nonlocal is_only_slow
            silence = (self.clock.elapsed() - client.last_activity) / self.clock.speed
            is_only_slow = not client.trouble and (client.queued_reads > 0 or silence < allowed * 0.7)
            limit.reschedule(0)

        timer = asyncio.get_running_loop().call_later(allowed, expire)
        try:
            async with asyncio.timeout(None) as limit:
                await self.look()
        except TimeoutError:
            if is_only_slow and self.feed.is_caught_up:
                return
            cause = client.trouble or f"no answer from {client.service.address}"
            cause = "the history had not been read to its end" if is_only_slow else cause
            raise ContactError(f"at the time limit, {cause}") from None
        finally:
            timer.cancel()

    def _is_look_due(self) -> bool:
        situation = self.situation()
        state, reason, _ = rules.decide(situation)
        if (question := (state, reason, situation.ledger.status_at)) != self._question:
            self._question, self._looks, self._look_time = question, 0, 0.0
        could_be_stalled = state is State.WORKING and situation.status is None and situation.is_silent
        is_open = state.is_final or could_be_stalled or self._looks < _DOUBTS.get(reason, 0)
        if self.is_settled or not is_open:
            self._look_time = 0.0
            return False
        return self.clock.elapsed() >= self._look_time

    async def _confirm(self, is_thorough: bool) -> None:
        await self._drop_recheck()
        said, asked_at = dig(self.state.session, "status"), self.state.ledger.status_at
        await self.feed.get_session(Priority.CONFIRM)
        # A list that has just ended will do, unless the session has changed its status since.
        is_listed = self._is_fresh and self.has_just_listed and said == dig(self.state.session, "status")
        # The stored status trails the idle by a moment. That race needs no lists.
        if is_thorough or self.decision().reason != "session_running":
            await self._ask_threads(Priority.CONFIRM)
        if not is_listed and (is_thorough or self.decision().state.is_final):
            await self.feed.list_again()
        await self._hold_for_late_events()
        self._looks += 1
        self._look_time = self.clock.elapsed() + min(0.05 * 2.0 ** min(self._looks, 12), self.recheck)
        self._schedule_recheck()
        situation = self.situation()
        state = rules.decide(situation).state
        # An event can overtake the reply, which then describes the session as it was before.
        is_current = situation.status and situation.ledger.status_at == asked_at
        # A grace that has run out only since the list ended has proved nothing.
        list_age = self.client.service.time.now() - self.feed.listed_time
        is_proved = rules.decide(self.state.situation(self.journal.now() - list_age)).state is state
        if state.is_final and ((is_current and is_proved) or situation.ending):
            self._confirmed = (state, situation.ledger.status_at)

    async def _hold_for_late_events(self) -> None:
        for delay in _SEAM_LAG:
            if not (self.feed.has_open_seams and self.decision().state.is_final):
                break
            await self.clock.sleep(delay)
            await self.feed.close_seams(Priority.CONFIRM)
        else:
            self.feed.give_up_seams()
        ledger = self.state.ledger
        is_mute = ledger.message_at < ledger.input_at and not self.state.ending
        # An interrupt that is still queued may yet get a stamp from before the idle.
        is_doubtful = is_mute or (self.state.history.queued_interrupts and not self.state.ending)
        if is_doubtful and self.decision().state in (State.DONE, State.FAILED):
            await self.clock.sleep(_SECOND_LOOK)
            await self.feed.get_session(Priority.CONFIRM)
            await self.feed.list_again()

    async def _recheck(self) -> None:
        await self.feed.get_session(Priority.ROUTINE)
        await self.feed.close_seams(Priority.ROUTINE)
        was_quiet = self.state.history.revision == self._revision_at_recheck
        # If the stream brought nothing, even while we listed, and the list has news, the stream is dead.
        streamed = self.feed.batches_streamed
        if (
            was_quiet
            and await self.feed.list_tail(Priority.ROUTINE)
            and streamed == self.feed.batches_streamed
        ):
            self.feed.distrust_stream()
        if not self.is_settled:
            await self._ask_threads(Priority.ROUTINE)
        self._revision_at_recheck = self.state.history.revision

    async def _drop_recheck(self) -> None:
        rechecking, self._rechecking = self._rechecking, None
        await cancel(rechecking)

    def _schedule_recheck(self) -> None:
        # The jitter keeps sessions that were attached together from asking together.
        self._recheck_time = self.clock.elapsed() + self.recheck * random.uniform(0.9, 1.0)

    async def _ask_threads(self, priority: Priority) -> None:
        """Only where the events and the session object disagree: the list can be long."""
        situation = self.situation()
        reason = rules.decide(situation).reason
        may_have_stopped = situation.working_children and (situation.status == "idle" or reason == "thread")
        if not situation.ending and (may_have_stopped or reason == "session_running"):
            with suppress(Refused, CredentialsError):
                await self.feed.list_threads(priority)

    async def _learn_environment(self) -> None:
        environment_id = dig(self.state.session, "environment_id")
        if self._asked_environment or not (
            environment_id and self.state.history.calls.may_need_worker(self.state.ledger)
        ):
            return
        # Without it, a worker's call still shows as soon as an idle lists it.
        with suppress(SessionNotFound, CredentialsError, Refused, ContactError):
            path = path_of("environments", str(environment_id))
            environment, _ = await self.client.retrying(
                lambda: self.client.fetch("GET", path, expect=("config", dict)), persists=False
            )
            if (kind := environment["config"].get("type")) in ("cloud", "self_hosted"):
                self.journal.note("environment", kind=kind)
        self._asked_environment = True
