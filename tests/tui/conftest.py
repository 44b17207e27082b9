"""A user at the dashboard, who presses keys and reads the screen."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from donewatch.api.service import Service
from donewatch.recording.replay import Timeline
from donewatch.state.situation import Criteria
from donewatch.tui.app import Dashboard
from donewatch.tui.model.playback import Playback
from donewatch.tui.model.subject import Signals
from donewatch.tui.model.workspace import Workspace

PATIENCE = 30


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.bells = 0
        self.app.bell = self._ring

    def _ring(self):
        self.bells += 1

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def screen(self):
        return "\n".join(strip.text.rstrip() for strip in self.strips)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        """Pasted, since the pilot waits for the app to idle after each key."""
        self.app.focused.insert_text_at_cursor(text)
        await self.pilot.pause()

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.app.is_running and time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.02)

    async def sees(self, *texts, but_not=None):
        def is_shown():
            screen = self.screen
            return all(text in screen for text in texts) and not (but_not and but_not in screen)

        await self.until(is_shown)

    async def settled_screen(self):
        """The screen once the layout is done, and another repaint changes nothing."""
        before = None
        while before != self.screen:
            before = self.screen
            self.app.sync()
            await self.pilot.pause()
        return before


@asynccontextmanager
async def _using(source, size):
    async with Dashboard(source).run_test(size=size) as pilot:
        yield User(pilot)


@pytest.fixture
def watch(simulator):
    def start(*sessions, size=(80, 24), recheck=30, **access):
        service = Service(base_url=simulator.url, api_key=simulator.api_key, **access)
        ids = [getattr(session, "id", session) for session in sessions]
        return _using(Workspace(service, ids, Criteria(), recheck, Signals()), size)

    return start


@pytest.fixture
def replay():
    def start(records, size=(80, 24), speed=1, paused=True):
        playback = Playback(Timeline(records), speed, Signals())
        playback.is_paused = paused
        return _using(playback, size)

    return start
