"""A session on the service: a monitor feeds it, and the user may act on it."""

import asyncio
from collections.abc import Callable

from donewatch.api.service import Service
from donewatch.api.thread_feed import follow_thread
from donewatch.errors import ContactError, Refused, Undetermined
from donewatch.events.wire import Json, cost_cents
from donewatch.monitor.children import read_child
from donewatch.monitor.journal import Observer
from donewatch.monitor.monitor import Monitor
from donewatch.state.session import NOTE, is_note
from donewatch.state.situation import Criteria
from donewatch.tui.model.subject import Signals, Subject
from donewatch.verdict import Verdict
lazy from donewatch.actions.answers import decide_call
lazy from donewatch.actions.budget import change_budget
lazy from donewatch.actions.send import interrupt, send_message_to
lazy from donewatch.actions.stop import Stopper
lazy from donewatch.plan import STOP_TIMEOUT

_READ_IN_A_BURST, _READS_YIELDED = 200, 8


class Live(Subject, Observer):
    def __init__(
        self, service: Service, session_id: str, criteria: Criteria, recheck: float, signals: Signals
    ) -> None:
        self._service = service
        self._monitor = Monitor(
            service, session_id, criteria, recheck=recheck, observers=[self], previews=True
        )
        self._is_following = True
        self.has_verdict = asyncio.Event()
        super().__init__(self._monitor.state, signals)

    @property
    def connection(self) -> str:
        if self.state.failure:
            return "lost"
        return self._monitor.feed.connection if self._is_following else "closed"

    @property
    def trouble(self) -> str | None:
        """Why the last request failed, while it is being retried."""
        return str(trouble) if (trouble := self._monitor.client.trouble) else None

    def now(self) -> float:
        return self._monitor.journal.now()

    async def run(self) -> None:
        async with self._monitor as monitor:
            try:
                await monitor.run()
            except Undetermined as error:
                self._fail(error.reason, str(error))
            except OSError as error:
                self._fail("file", f"cannot keep the event log: {error}")
            self._is_following = False
            await monitor.feed.aclose()
            self.signals.changed.set()
            # The client stays open, since the threads of an ended session can still be read.
            await asyncio.Future()

    def parting_verdict(self) -> Verdict:
        if self._is_following and (self.trouble or self.verdict is None):
            self._fail(ContactError.reason, self.trouble or "left before the history had been read")
        return self._monitor.verdict()

    def _fail(self, reason: str, message: str) -> None:
        self._monitor.journal.note("failure", reason=reason, message=message)
        self._monitor.publish()

    def on_records(self, records: list[Json]) -> None:
        for note in filter(is_note, records):
            match note["type"].removeprefix(NOTE):
                case "session":
                    self.meter.read(self.now(), cost_cents(note["session"]))
                case "threads":
                    self._census.doubt(thread["id"] for thread in note["threads"])
                case "thread_events":
                    self._census.doubt([note["thread_id"]])
        self._take([record for record in records if not is_note(record)])

    def on_previews(self, previews: list[Json]) -> None:
        self.transcript.preview(previews)
        self.signals.changed.set()

    def on_verdict(self, verdict: Verdict) -> None:
        self._judge(verdict)
        self.has_verdict.set()

    async def follow_thread(self, thread_id: str, on_events: Callable[[list[Json]], None]) -> None:
        def take(events: list[Json]) -> None:
            if stored := [event for event in events if "id" in event]:
                self._monitor.journal.note("thread_events", thread_id=thread_id, events=stored)
                self._judge_again()
            on_events(events)

        await follow_thread(self._monitor.client, self.id, thread_id, take)

    async def _read_thread(self, thread_id: str) -> None:
        if len(self.state.accounts) + len(self.state.unread_threads) > _READ_IN_A_BURST:
            # Rechecks queue behind these reads, so the four readers together take half of the budget.
            await self._service.clock.sleep(_READS_YIELDED * 60 / self._service.reads_per_minute)
        await read_child(self._monitor, thread_id)
        self._judge_again()

    def _judge_again(self) -> None:
        if self._is_following:
            self._monitor.feed.changed.set()
        else:
            self._monitor.publish()

    # Each action returns a sentence on what happened, or raises a `DonewatchError`.

    async def decide(self, call_id: str, result: str, reason: str | None = None) -> str:
        try:
            call = await decide_call(self._monitor, call_id, result, reason)
        finally:
            # At once, so that the cursor can move on to a call that does still wait.
            self._monitor.publish()
        return f"{call.label} was {'allowed' if result == 'allow' else 'denied'}."

    async def send(self, text: str) -> str:
        await send_message_to(self._monitor, text)
        return "The message was sent."

    async def interrupt(self) -> str:
        return await interrupt(self._monitor)

    async def set_budget(self, cents: int | None) -> str:
        return await change_budget(self._monitor.client, self.id, cents)

    async def stop(self) -> str:
        # A stopper drives its monitor's steps itself, so it cannot share ours.
        async with Monitor(self._service, self.id, self.state.criteria) as monitor:
            result = await Stopper(monitor, STOP_TIMEOUT).stop()
        if result.exit_code:
            raise Refused(result.message)
        return result.message
