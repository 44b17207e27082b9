"""The handle that a test holds on a session in the simulator."""

import json
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import Any

from donewatch.simulator.service.player import Player
from donewatch.simulator.service.reactions import Behaviour, Reactions
from donewatch.simulator.story.story import Story
from donewatch.simulator.wire import Json


class LiveSession:
    """Safe to use from any thread. Timeouts are in real seconds, lags in those of the simulator's clock."""

    def __init__(self, player: Player, behaviour: Behaviour) -> None:
        self.id: str = player.store.settings["id"]
        self.behaviour = behaviour
        self.received: list[Json] = []
        """The events of every send that was accepted, as the client wrote them."""
        self._player = player
        self._store = player.store
        self._lock = player.changed
        self._reactions = Reactions(player, behaviour)

    @property
    def events(self) -> list[Json]:
        """The session's own list as it stands, with queued input at the tail."""
        with self._lock:
            log = self._store.logs[None]
            bodies = log.bodies + [body for _, body in log.queued.values()]
        return [json.loads(body) for body in bodies]

    @property
    def session(self) -> Json:
        """The session object as a client would get it."""
        with self._lock:
            return self._store.session()

    @property
    def remaining(self) -> int:
        """How many events `play` has yet to reach."""
        return self._player.playlist.events_left

    @property
    def open_streams(self) -> int:
        with self._lock:
            return sum(len(log.listeners) for log in self._store.logs.values())

    def play(self, n: int | None = None, *, speed: float | None = None) -> None:
        """Play the next `n` events, or the rest: at once, or at `speed` in the background.

        Playing pauses at a hold, and goes on by itself once a client has answered.
        """
        if speed is not None and speed <= 0:
            raise ValueError("speed must be above zero")
        with self._lock:
            self._player.play(n, speed)

    @contextmanager
    def script(self, *, play: bool = True) -> Generator[Story]:
        """Write more steps from the present state, ahead of any that are unplayed.

        They are played on leaving the block, or without `play` left for `play()`.
        """
        with self._lock:
            with self._player.improvise(play=play) as story:
                yield story
            if play:
                self._player.go_on()

    def pick_up(self) -> None:
        """Have the agent read and answer queued input now."""
        with self._lock:
            self._reactions.pick_up()

    def spend(self, usd: float) -> None:
        """Add to the cost in the session object, with no event."""
        with self.script() as story:
            story.spend(usd)

    def archive(self) -> None:
        """Archive it, even while it runs. The stream shows nothing."""
        with self._lock:
            self._reactions.archive(force=True)

    def delete(self) -> None:
        with self._lock:
            self._reactions.delete(force=True)

    def pin(self, **fields: Any) -> None:
        """Have the session object show these fields, such as `status`. With none, it is truthful again."""
        self._store.pinned = fields

    def lag_status(self, seconds: float) -> None:
        """From now on, the object's status follows the events this much later."""
        self._store.status_lag = seconds

    def lag_list(self, seconds: float) -> None:
        """From now on, events are listed this long after they are streamed."""
        self._store.list_lag = seconds

    def surface_late(self, type: str, seconds: float) -> None:
        """The next event of this type skips the stream, and is listed only later, with its old stamp."""
        self._store.late[type] = seconds

    @contextmanager
    def stream_paused(self) -> Generator[None]:
        """What is played inside the block is listed at once, and streamed in one burst on leaving it."""
        with self._lock:
            log = self._store.logs[None]
            log.withheld = []
        try:
            yield
        finally:
            with self._lock:
                log.resume_streams()

    def wait_for_stream(self, count: int = 1, timeout: float = 10) -> None:
        self._wait(lambda: self.open_streams >= count, timeout, f"{count} open stream(s)")

    def wait_for_received(self, count: int = 1, timeout: float = 10) -> list[Json]:
        self._wait(lambda: len(self.received) >= count, timeout, f"{count} sent event(s)")
        return self.received

    def wait_until_played(self, timeout: float = 10) -> None:
        """Wait until the story is over and no input is queued."""
        playlist, reactions = self._player.playlist, self._reactions
        self._wait(lambda: not playlist and not reactions.unread_input, timeout, "the end of its story")

    def _wait(self, condition: Callable[[], bool], timeout: float, what: str) -> None:
        with self._lock:
            if not self._lock.wait_for(condition, timeout):
                raise TimeoutError(f"waited {timeout} s on {self.id} for {what}")
