"""Runs the dashboard in the terminal, and returns the verdicts to leave in the scrollback."""

import os
import sys
from typing import NamedTuple

from donewatch.api.service import Service
from donewatch.errors import Undetermined, UsageError
from donewatch.recording.replay import Timeline
from donewatch.state.situation import Criteria
from donewatch.tui.app import Dashboard
from donewatch.tui.model.playback import Playback
from donewatch.tui.model.subject import Signals
from donewatch.tui.model.workspace import Workspace
from donewatch.verdict import Verdict


class Parting(NamedTuple):
    verdicts: list[Verdict]
    signal: int | None
    """The signal that ended the dashboard, if one did."""


def watch(service: Service, session_ids: list[str], criteria: Criteria, recheck: float) -> Parting:
    """With no ids, the workspace's sessions. Raises `Undetermined` if those cannot be listed."""
    workspace = Workspace(service, session_ids, criteria, recheck, Signals())
    signal = _run(workspace)
    return Parting(workspace.parting_verdicts(), signal)


def replay(timeline: Timeline, speed: float) -> Parting:
    playback = Playback(timeline, speed, Signals())
    signal = _run(playback)
    return Parting([playback.parting_verdict()], signal)


def _run(source: Workspace | Playback) -> int | None:
    _read_keys_from_terminal()
    app = Dashboard(source)
    if error := app.run():
        raise error
    if app.return_code:
        raise Undetermined("the dashboard failed; the session was not touched")
    return app.ended_by_signal


def _read_keys_from_terminal() -> None:
    """A recording or a list of ids may have come through stdin."""
    if os.isatty(0):
        return
    try:
        with open("CONIN$" if sys.platform == "win32" else "/dev/tty", "rb") as terminal:  # noqa: PTH123
            os.dup2(terminal.fileno(), 0)
    except OSError as error:
        raise UsageError(f"the dashboard needs a terminal to read keys from: {error}") from None
