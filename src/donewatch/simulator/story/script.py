"""The timeline under a story: beats in order, and the ledger as it stands after the last one."""

from collections.abc import Generator
from contextlib import contextmanager
from random import Random
from typing import NamedTuple

from donewatch.simulator.ledger import Ledger
from donewatch.simulator.wire import Json, format_stamp, make_id

ADJACENT = 1
"""Events that the service writes together are one microsecond apart."""

type Reply = tuple[str, str]
"""Something that a client can do in a script's place: a call's id and an answer's type, or a budget raise."""


class Beat(NamedTuple):
    event: Json
    """An event without its `processed_at`, or a cue."""
    gap: int
    """Microseconds since the beat before."""
    stamp: int | None
    """None for queued input."""
    age: int = 0
    """How much older its stamp is than its place in the script."""
    child: str | None = None
    """The child on whose own list it goes."""
    lane: str | None = None
    """The child whose hold delays it. A beat with no lane waits for every hold before it."""
    unless: Reply | None = None
    """It is left out if a client has really done this."""
    is_cue: bool = False

    @property
    def on_session_list(self) -> bool:
        return self.child is None and not self.is_cue

    def stamped(self) -> Json:
        if self.stamp is None or "processed_at" in self.event:
            return dict(self.event)
        return self.event | {"processed_at": format_stamp(self.stamp)}


class Script:
    def __init__(self, ledger: Ledger, start: int, seed: str) -> None:
        self.ledger = ledger
        self.start = start
        self.time = start
        self.pause = 0
        self.beats: list[Beat] = []
        self._random = Random(seed)
        self._lane: str | None = None
        self._unless: Reply | None = None

    def new_id(self, prefix: str = "sevt") -> str:
        return make_id(prefix, self._random)

    def write(
        self,
        kind: str,
        fields: Json | None = None,
        *,
        gap: int | None = None,
        child: str | None = None,
        lane: str | None = None,
        age: int = 0,
    ) -> str:
        """Add an event, by default a few milliseconds after the last, and return its id."""
        event = {"id": self.new_id(), "type": kind}
        if fields:
            event |= fields
        gap = self._advance(2000 + self._random.getrandbits(11) if gap is None else gap)
        self.add(Beat(event, gap, self.time - age, age, child, lane or child or self._lane, self._unless))
        return event["id"]

    def write_queued(self, event: Json) -> None:
        self.add(Beat(event, self._advance(1000), None))

    def cue(self, kind: str, fields: Json, *, lane: str | None = None) -> None:
        cue = {"type": f"cue.{kind}", **fields}
        gap = self._advance(0)
        self.add(Beat(cue, gap, self.time, lane=lane or self._lane, unless=self._unless, is_cue=True))

    def add(self, beat: Beat) -> None:
        self.beats.append(beat)
        self.ledger.apply(beat.event, beat.stamp, beat.child)

    def finished(self) -> list[Beat]:
        """The beats, with one more for any wait at the end."""
        if not self.pause:
            return self.beats
        return [*self.beats, Beat({"type": "cue.wait"}, self.pause, self.time + self.pause, is_cue=True)]

    @contextmanager
    def standing_in_for(self, reply: Reply, lane: str | None = None) -> Generator[None]:
        """Mark what is written inside as the script's own version of what a client may do first."""
        self._unless, self._lane = reply, lane
        try:
            yield
        finally:
            self._unless = self._lane = None

    def _advance(self, gap: int) -> int:
        gap += self.pause
        self.pause = 0
        self.time += gap
        return gap
