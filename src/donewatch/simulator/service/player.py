"""Moves a session's beats from its playlist to its store: at once, paced, or in reaction to a client."""

import asyncio
import re
import threading
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future
from contextlib import contextmanager
from itertools import batched, count
from math import inf

from donewatch.simulator.service.meter import Meter
from donewatch.simulator.service.playlist import Item, Playlist, is_hold, prepare
from donewatch.simulator.service.store import ServerClock, Store
from donewatch.simulator.story import stops
from donewatch.simulator.story.script import Beat
from donewatch.simulator.story.story import Story
from donewatch.simulator.wire import SECOND, encode, text_of

type Spawn = Callable[[Coroutine[None, None, None]], Future[None]]

HELD_POLL_SECONDS = 0.01
MOST_DELTAS = 12
LONGEST_PREVIEW = 3 * SECOND


class Player:
    """Every method but the coroutines expects `changed` to be held."""

    def __init__(self, story: Story, store: Store, time: ServerClock, spawn: Spawn) -> None:
        self.store = store
        self.time = time
        self.spawn = spawn
        self.playlist = Playlist(prepare(story._script.finished()))
        self.is_recording = story._recorded
        self.changed = threading.Condition()
        self.after_playing: Callable[[], None] = lambda: None
        self._story = story._continued(store.ledger, 0, "")
        self._continuations = count()
        self._pacing: Future[None] | None = None

    def play(self, n: int | None, speed: float | None) -> None:
        if self._pacing:
            self._pacing.cancel()
        self.playlist.allowance = inf if n is None else n
        self._pacing = None if speed is None else self.spawn(self._pace(speed))
        self.go_on()

    def go_on(self) -> None:
        """Play what a hold kept back. When paced, that happens in its own time."""
        if self._pacing is None or self._pacing.done():
            self._publish_next()
        self.after_playing()
        self.changed.notify_all()

    @contextmanager
    def improvise(self, *, streamed: bool = True, play: bool = True) -> Generator[Story]:
        """A story that goes on from the present state. It is played ahead of the rest, up to any hold."""
        store, playlist = self.store, self.playlist
        seed = f"{store.settings['id']} goes on {next(self._continuations)}"
        story = self._story._continued(store.ledger, store.newest or self.time.now(), seed)
        yield story
        before, after = store.ledger, story._script.ledger
        store.off_script |= (before.cents, before.budget) != (after.cents, after.budget)
        if before.open_runs.keys() - after.open_runs.keys() or after.status == "terminated":
            playlist.drop()
        items = prepare(story._script.finished())
        admits = self._meter().admits
        held = (i for i, (beat, _) in enumerate(items) if is_hold(beat) or not admits(beat))
        held_from = next(held, len(items)) if play else 0
        store.publish(items[:held_from], streamed=streamed)
        put_back = playlist.put_first(items[held_from:])
        playlist.allowance = playlist.allowance + put_back if play else 0
        self.changed.notify_all()

    def _meter(self) -> Meter:
        # A recording shows by itself where the budget paused it.
        ledger, on_rails = self.store.ledger, self.is_recording and not self.store.off_script
        return Meter(ledger, is_enforced=ledger.cents is not None and not on_rails)

    def _publish_next(self, span: float = inf) -> list[Item]:
        was_stopped, ledger = self.playlist.stopped_by, self.store.ledger
        played = self.playlist.take(self._meter().admits, span)
        self.store.publish(played)
        if self.playlist.stopped_by and not was_stopped and ledger.idle_reason != "budget_reached":
            # The story numbers its own pauses, and this is not one of them.
            pauses = ledger.budget_pauses
            with self.improvise() as story:
                stops.pause_at_budget(story._script)
            ledger.budget_pauses = pauses
        return played

    async def _pace(self, speed: float) -> None:
        clock, rate = self.time.clock, speed * SECOND
        # When the last beat played was due. Counting from there, late wake-ups do not add up.
        last_due = clock.elapsed()
        while True:
            with self.changed:
                if not self.playlist:
                    return
                beat = self.playlist.peek()
            if beat is None:
                await asyncio.sleep(HELD_POLL_SECONDS)
                last_due = clock.elapsed()
                continue
            due = last_due + beat.gap / rate
            await self._preview(beat, due, min(beat.gap, LONGEST_PREVIEW) / rate)
            await clock.sleep(max(0, due - clock.elapsed()))
            with self.changed:
                played = self._publish_next(max(beat.gap, (clock.elapsed() - last_due) * rate))
                last_due = max(due, last_due + sum(each.gap for each, _ in played) / rate)
                self.after_playing()
                self.changed.notify_all()
                if self.playlist.allowance < 1 and self.playlist.events_left:
                    return

    async def _preview(self, beat: Beat, due: float, seconds: float) -> None:
        """Spread a message's text over the last `seconds` before it is due."""
        kind, clock = beat.event.get("type"), self.time.clock
        if kind not in ("agent.message", "agent.thinking"):
            return
        await clock.sleep(max(0, due - seconds - clock.elapsed()))
        with self.changed:
            listeners = [each for each in self.store.logs[beat.child].listeners if kind in each.previews]
        if not listeners:
            return
        event_id = beat.event.get("id")
        words = re.findall(r"\s*\S+\s*", text_of(beat.event))
        pieces = ["".join(each) for each in batched(words, len(words) // MOST_DELTAS + 1, strict=False)]
        previews: list[object] = [{"type": "event_start", "event": {"type": kind, "id": event_id}}]
        for piece in pieces:
            delta = {"type": "content_delta", "index": 0, "content": {"type": "text", "text": piece}}
            previews.append({"type": "event_delta", "event_id": event_id, "delta": delta})
        for sent, preview in enumerate(previews):
            for listener in listeners:
                listener.push(encode(preview))
            await clock.sleep(max(0, due - clock.elapsed()) / (len(previews) - sent))
