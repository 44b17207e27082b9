"""Runs the dashboard in the terminal, and returns the verdicts to leave in the scrollback."""

import os
import sys

from donewatch.api.service import Service
from donewatch.errors import Undetermined, UsageError
from donewatch.recording.replay import Timeline
from donewatch.state.situation import Criteria
from donewatch.tui.app import Dashboard
from donewatch.tui.model.playback import Playback
from donewatch.tui.model.subject import Signals
from donewatch.tui.model.workspace import Workspace
from donewatch.verdict import Verdict


def watch(service: Service, session_ids: list[str], criteria: Criteria, recheck: float) -> list[Verdict]:
    """With no ids, the workspace's sessions. Raises `Undetermined` if those cannot be listed."""
    workspace = Workspace(service, session_ids, criteria, recheck, Signals())
    _run(workspace)
    return workspace.parting_verdicts()


def replay(timeline: Timeline, speed: float) -> list[Verdict]:
    playback = Playback(timeline, speed, Signals())
    _run(playback)
    return [playback.parting_verdict()]


def _run(source: Workspace | Playback) -> None:
    _read_keys_from_terminal()
    app = Dashboard(source)
    if error := app.run():
        raise error
    if app.return_code:
        raise Undetermined("the dashboard failed; the session was not touched")


def _read_keys_from_terminal() -> None:
    """A recording or a list of ids may have come through stdin."""
    if os.isatty(0):
        return
    try:
        with open("CONIN$" if sys.platform == "win32" else "/dev/tty", "rb") as terminal:  # noqa: PTH123
            os.dup2(terminal.fileno(), 0)
    except OSError as error:
        raise UsageError(f"the dashboard needs a terminal to read keys from: {error}") from None
