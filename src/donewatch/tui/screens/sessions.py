"""The table of sessions."""

from donewatch.tui.model.workspace import Workspace
from donewatch.tui.screens.base import PaneScreen
from donewatch.tui.screens.live import LiveScreen
from donewatch.tui.widgets.rows import Opened
from donewatch.tui.widgets.table import SessionTable


class SessionsScreen(PaneScreen):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        super().__init__(None, {"Sessions": SessionTable(workspace)})

    def on_opened(self, event: Opened) -> None:
        self.app.push_screen(LiveScreen(self._workspace.open(event.target.id)))
