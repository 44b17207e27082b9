"""A recording's screen, with the keys of a player."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from donewatch.tui.model.playback import Playback
from donewatch.tui.screens.session import SessionScreen


class ReplayScreen(SessionScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "pause", "pause", tooltip="Pause or play"),
        Binding("n", "jump(True)", "next verdict", tooltip="Jump to the next change of verdict"),
        Binding("p", "jump(False)", show=False, tooltip="Jump to the previous change of verdict"),
        Binding("full_stop", "step(1)", "step", tooltip="Step one event on"),
        Binding("comma", "step(-1)", show=False, tooltip="Step one event back"),
        Binding("greater_than_sign,right", "seek(0.05)", "seek", key_display="< >", tooltip="Seek forwards"),
        Binding("less_than_sign,left", "seek(-0.05)", show=False, tooltip="Seek backwards"),
        Binding("plus,equals_sign", "speed(2)", "speed", key_display="+ -", tooltip="Play faster"),
        Binding("minus", "speed(0.5)", show=False, tooltip="Play slower"),
        Binding("0", "seek(-2)", show=False, tooltip="Go to the start"),
        Binding("dollar_sign", "seek(2)", show=False, tooltip="Go to the end"),
    ]
    subject: Playback

    def action_pause(self) -> None:
        self.subject.toggle_pause()

    def action_jump(self, forward: bool) -> None:
        self.run_worker(self.subject.jump(forward))

    def action_step(self, events: int) -> None:
        self.subject.step(events)

    def action_seek(self, share: float) -> None:
        self.subject.seek(share)

    def action_speed(self, factor: float) -> None:
        self.subject.scale_speed(factor)
