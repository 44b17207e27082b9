"""The app: it runs the models, and repaints when they change."""

import asyncio
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.theme import BUILTIN_THEMES
lazy from rich.traceback import Traceback

from donewatch.errors import Undetermined
from donewatch.tui.drawing.looks import WARNING
from donewatch.tui.model.playback import Playback
from donewatch.tui.model.workspace import Workspace
from donewatch.tui.screens.base import PaneScreen, Said
from donewatch.tui.screens.help import Help
from donewatch.tui.screens.live import WRITES, LiveScreen
from donewatch.tui.screens.replay import ReplayScreen
from donewatch.tui.screens.sessions import SessionsScreen
from donewatch.tui.widgets.bars import Notice

_FRAME = 0.1
_CLOCK_TICK = 1.0

# The terminal's own foreground and background, whichever they are.
_ANSI = BUILTIN_THEMES["ansi-dark"]
_THEME = replace(
    _ANSI,
    name="terminal",
    variables=_ANSI.variables
    | {
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
        "block-cursor-foreground": "ansi_default",
        "block-cursor-background": "ansi_default",
        "block-cursor-text-style": "reverse",
        "scrollbar": "ansi_cyan",
        "scrollbar-background": "ansi_default",
        "input-cursor-foreground": "ansi_default",
        "input-cursor-background": "ansi_default",
        "input-cursor-text-style": "reverse",
    },
)


class Dashboard(App[Undetermined]):
    """Its return value is the error that ended it, if one did."""

    TITLE = "donewatch"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "question_mark,f1", "help", "help", key_display="?", tooltip="Show the keys and the exit codes"
        ),
        Binding("q", "quit", "quit", tooltip="Leave; the session goes on"),
        Binding("ctrl+c,ctrl+q", "quit", show=False, priority=True),
        Binding("colon", "command_palette", show=False),
    ]

    def __init__(self, source: Workspace | Playback) -> None:
        super().__init__(ansi_color=True)
        self.source = source
        self.ended_by_signal: int | None = None
        self.register_theme(_THEME)
        self.theme = _THEME.name
        self.animation_level = "none"
        self._notice: Notice | None = None
        self._has_warned_of_write = False

    def on_mount(self) -> None:
        source = self.source
        # A signal would otherwise leave the terminal raw, and print no verdict.
        with suppress(NotImplementedError):
            for number in signal.SIGINT, signal.SIGTERM:
                asyncio.get_running_loop().add_signal_handler(number, self._on_signal, number)
        if isinstance(source, Playback):
            self.push_screen(ReplayScreen(source))
        elif len(source.named) == 1:
            self.push_screen(LiveScreen(source.open(source.named[0])))
        else:
            self.push_screen(SessionsScreen(source))
        # The first paint comes before the first request.
        self.call_after_refresh(lambda: self.run_worker(self._run_source()))
        self.run_worker(self._keep_painting())

    def _on_signal(self, number: int) -> None:
        self.ended_by_signal = number
        self.exit()

    async def _run_source(self) -> None:
        try:
            await self.source.run()
        except Undetermined as error:
            self.exit(error)

    async def _keep_painting(self) -> None:
        signals = self.source.signals
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(signals.changed.wait(), _CLOCK_TICK)
            signals.changed.clear()
            started = time.process_time()
            self.sync()
            if signals.bell_is_due:
                signals.bell_is_due = False
                self.bell()
            # However slow a frame is, most of the time is left for keys and events.
            await asyncio.sleep(min(max(_FRAME, (time.process_time() - started) * 10), _CLOCK_TICK))

    def sync(self) -> None:
        screen = next((each for each in reversed(self.screen_stack) if isinstance(each, PaneScreen)), None)
        if screen and screen.is_mounted:
            screen.keys.notice = self._notice
            screen.sync()

    def _fatal_error(self) -> None:
        """Textual's own report shows every local variable, and a request's headers hold the key."""
        self.panic(Traceback(show_locals=False))

    def on_said(self, event: Said) -> None:
        self._notice = event.notice
        self.sync()

    def action_help(self) -> None:
        self.push_screen(Help())

    async def action_quit(self) -> None:
        is_writing = any(worker.group == WRITES and not worker.is_finished for worker in self.workers)
        if is_writing and not self._has_warned_of_write:
            self._has_warned_of_write = True
            self.post_message(
                Said("An action is still under way. Quit again to leave it unfinished.", WARNING)
            )
        else:
            self.exit()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if isinstance(screen, PaneScreen) and len(screen.panes) > 1:
            for index, name in enumerate(screen.tabs.names):
                yield SystemCommand(
                    f"Show {name.lower()} ({index + 1})", "", partial(screen.action_show, index)
                )
        offered = {each.binding.tooltip: each for each in reversed(screen.active_bindings.values())}
        for title, (node, binding, is_enabled, _) in offered.items():
            if title and is_enabled:
                run = partial(self.run_action, binding.action, node)
                yield SystemCommand(f"{title} ({self.get_key_display(binding)})", "", run)
