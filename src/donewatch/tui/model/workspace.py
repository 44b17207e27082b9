"""Several sessions: those that were named, or the workspace's, of which only the liveliest are followed."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress

from donewatch.api.client import Client, path_of
from donewatch.api.paging import pages
from donewatch.api.service import Service
from donewatch.errors import Undetermined
from donewatch.events.wire import Json, stamp_seconds
from donewatch.state.situation import Criteria
from donewatch.tasks import for_each
from donewatch.tui.model.live import Live
from donewatch.tui.model.subject import Signals
from donewatch.verdict import State, Verdict

LISTED = 100
FOLLOWED = 20
_MOST_FOLLOWED = 50
_AT_WORK = ("running", "rescheduling")
_QUICKEST_RELIST = 5.0
_ATTACHED_AT_ONCE = 10
_LONGEST_TURN = 15.0


class Workspace:
    def __init__(
        self,
        service: Service,
        session_ids: Sequence[str],
        criteria: Criteria,
        recheck: float,
        signals: Signals,
    ) -> None:
        self.service, self.signals = service, signals
        self.named = list(dict.fromkeys(session_ids))
        self.listed: dict[str, Json] = {}
        self.followed: dict[str, Live] = {}
        self.is_listed = bool(self.named)
        self.trouble: str | None = None
        """Why the list could not be refreshed."""
        self._criteria, self._recheck = criteria, recheck
        self._opened = set(self.named)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._group: asyncio.TaskGroup | None = None
        self._needs_tasks = asyncio.Event()
        for session_id in self.named:
            self._follow(session_id)

    @property
    def ids(self) -> list[str]:
        return list(self.listed | self.followed)

    def session(self, session_id: str) -> Json:
        live = self.followed.get(session_id)
        return (live and live.session) or self.listed.get(session_id) or {}

    def open(self, session_id: str) -> Live:
        """A session that has been opened does not wait for its turn, and stays followed."""
        self._opened.add(session_id)
        live = self._follow(session_id)
        self._start(live)
        return live

    def parting_verdicts(self) -> list[Verdict]:
        """Of the sessions that were named or opened, and of any other that waits for an answer."""
        return [
            live.parting_verdict()
            for live in self.followed.values()
            if live.id in self._opened or (live.verdict and live.verdict.state is State.BLOCKED)
        ]

    async def run(self) -> None:
        """Until cancelled, or until the first listing fails."""
        try:
            async with asyncio.TaskGroup() as self._group:
                if not self.named:
                    self._group.create_task(self._keep_listing())
                while await self._needs_tasks.wait():
                    self._needs_tasks.clear()
                    await for_each(list(self.followed), self._attach, _ATTACHED_AT_ONCE)
        except* Undetermined as errors:
            raise errors.exceptions[0] from None

    async def _attach(self, session_id: str) -> None:
        """In turn, or hundreds would spend the read budget on opening streams before any had a verdict."""
        if (live := self.followed.get(session_id)) and self._start(live):
            with suppress(TimeoutError):
                async with self.service.clock.timeout(_LONGEST_TURN):
                    await live.has_verdict.wait()

    def _start(self, live: Live) -> bool:
        if self._group is None or live.id in self._tasks:
            return False
        self._tasks[live.id] = self._group.create_task(live.run())
        return True

    def _follow(self, session_id: str) -> Live:
        if session_id not in self.followed:
            live = Live(self.service, session_id, self._criteria, self._recheck, self.signals)
            self.followed[session_id] = live
            self._needs_tasks.set()
        return self.followed[session_id]

    async def _keep_listing(self) -> None:
        async with Client(self.service) as client:
            while True:
                try:
                    # A session that has run for days is not among the newest.
                    self.listed = await _newest(client, {}) | await _newest(client, {"statuses[]": _AT_WORK})
                except Undetermined as error:
                    if not self.is_listed:
                        raise
                    self.trouble = str(error)
                else:
                    self.is_listed, self.trouble = True, None
                    self._choose()
                self.signals.changed.set()
                await self.service.clock.sleep(max(self._recheck, _QUICKEST_RELIST))

    def _choose(self) -> None:
        """A blocked session is listed as `idle`, so those that changed last are followed too."""

        def liveliness(session_id: str) -> tuple[bool, float]:
            session = self.listed[session_id]
            return session.get("status") in _AT_WORK, stamp_seconds(session.get("updated_at")) or 0.0

        alive = [
            session_id
            for session_id, session in self.listed.items()
            if session.get("status") != "terminated" and not session.get("archived_at")
        ]
        chosen = sorted(alive, key=liveliness, reverse=True)[:FOLLOWED]
        for session_id in self._tasks.keys() - chosen - self._opened:
            live = self.followed[session_id]
            if live.is_over or (live.verdict and live.verdict.state is State.NOT_STARTED):
                self._tasks.pop(session_id).cancel()
                del self.followed[session_id]
        for session_id in chosen:
            if len(self.followed) < _MOST_FOLLOWED:
                self._follow(session_id)


async def _newest(client: Client, hints: Json) -> dict[str, Json]:
    listing = pages(client, path_of("sessions"), hints=hints, size=LISTED)
    async with aclosing(listing):
        page = await anext(listing)
    return {str(session["id"]): session for session in page.items if session.get("id")}
