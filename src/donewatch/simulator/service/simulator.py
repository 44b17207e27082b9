"""The simulator that users hold."""

from collections.abc import Coroutine
from concurrent.futures import Future
from random import Random
from typing import Any, Self

from starlette.types import Scope

from donewatch.clock import REAL_TIME, Clock
from donewatch.simulator.service.endpoints import Endpoints
from donewatch.simulator.service.faults import Fault, RequestFault, RouteName, StreamFault
from donewatch.simulator.service.gateway import WORKER_KEY, Gateway, LoggedRequest
from donewatch.simulator.service.player import Player
from donewatch.simulator.service.reactions import Behaviour
from donewatch.simulator.service.server import BackgroundServer
from donewatch.simulator.service.session import LiveSession
from donewatch.simulator.service.store import ServerClock, Store
from donewatch.simulator.story.story import Story
from donewatch.simulator.wire import make_id


class Simulator:
    """The service on loopback, for the length of a `with` block.

    With no `api_key`, any key is accepted. `latency` and `heartbeat` are seconds on `clock`.
    """

    worker_key = WORKER_KEY
    """The key with which a self-hosted worker may send `user.tool_result`."""

    def __init__(
        self,
        clock: Clock = REAL_TIME,
        port: int = 0,
        api_key: str | None = None,
        latency: float = 0,
        heartbeat: float = 15,
    ) -> None:
        self.clock = clock
        self.api_key = api_key or "simulated-api-key"
        self._port = port
        self._time = ServerClock(clock)
        self._endpoints = Endpoints(self._time, heartbeat)
        self._gateway = Gateway(self._endpoints, self._disconnect, api_key, latency)
        self._running: BackgroundServer | None = None

    def __enter__(self) -> Self:
        self._running = BackgroundServer(self._gateway.app(), self._port)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._running:
            self._running.stop()
            self._running = None

    @property
    def url(self) -> str:
        return self._server.url

    @property
    def env(self) -> dict[str, str]:
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": self.api_key}

    @property
    def requests(self) -> list[LoggedRequest]:
        """Every request so far, oldest first. Clear it to count from here."""
        return self._gateway.requests

    @property
    def open_streams(self) -> int:
        return sum(session.open_streams for session in list(self._endpoints.live.values()))

    def add(
        self,
        story: Story,
        played: int | None = None,
        *,
        session_id: str | None = None,
        keep_stamps: bool = False,
        **behaviour: Any,
    ) -> LiveSession:
        """Make a session of a story, with its first `played` events (or all) already in the past.

        It gets the story's id, or a new one if that is taken. `behaviour` holds fields of `Behaviour`.
        """
        live = self._endpoints.live
        if session_id in live:
            raise ValueError(f"the simulator already has a session {session_id}")
        if session_id is None:
            taken = story.session_id in live
            session_id = make_id("sesn", Random(len(live))) if taken else story.session_id
        own_start = story._script.start if keep_stamps else None
        store = Store(story._settings | {"id": session_id}, story._opening.fork(), self._time, own_start)
        session = LiveSession(Player(story, store, self._time, self._spawn), Behaviour(**behaviour))
        session.play(played)
        live[session_id] = session
        return session

    def inject(
        self,
        kind: RequestFault | StreamFault,
        route: RouteName | None = None,
        *,
        session: LiveSession | str | None = None,
        times: int | None = 1,
        after: int = 0,
        status: int | None = None,
        retry_after: float | None = None,
        headers: dict[str, str] | None = None,
    ) -> Fault:
        """Arm a fault for the next `times` requests or streams (None: all) of a route and a session.

        It first lets `after` requests pass, or on a stream that many events. It also hits open streams.
        """
        session_id = session.id if isinstance(session, LiveSession) else session
        fault = Fault(kind, route, session_id, times, after, status, retry_after, headers or {})
        self._endpoints.faults.add(fault)
        for each in list(self._endpoints.live.values()):
            with each._lock:
                for log in each._store.logs.values():
                    for listener in log.listeners:
                        listener.wake()
        return fault

    def clear_faults(self) -> None:
        self._endpoints.faults.clear()

    def skew_clock(self, seconds: float) -> None:
        """Put the `Date` header and new stamps this far ahead of `clock`."""
        self._time.skew = seconds

    @property
    def _server(self) -> BackgroundServer:
        if self._running is None:
            raise RuntimeError("the simulator is not running; use it in a with block")
        return self._running

    def _spawn(self, work: Coroutine[None, None, None]) -> Future[None]:
        return self._server.spawn(work)

    def _disconnect(self, scope: Scope) -> None:
        self._server.disconnect(scope)
