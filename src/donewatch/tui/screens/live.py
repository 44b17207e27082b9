"""A live session's screen, with the keys that act on it. Each asks first, and names the session."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from textual.binding import Binding, BindingType

from donewatch.errors import DonewatchError
from donewatch.text import one_line
from donewatch.tui.drawing.looks import LOADING, STATES, WARNING, money
from donewatch.tui.model.live import Live
from donewatch.tui.screens.base import Said
from donewatch.tui.screens.dialogs import Dialog, call_in_full, sentence
from donewatch.tui.screens.session import SessionScreen
from donewatch.verdict import State
lazy from donewatch.acting import budget_in_cents
lazy from donewatch.actions.send import checked_message

WRITES = "writes"
"""The group of the workers that write to a session."""
_UNTIL_IT_ENDS = 3600.0


class LiveScreen(SessionScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "decide('allow')", "allow", tooltip="Allow the selected call"),
        Binding("d", "decide('deny')", "deny", tooltip="Deny the selected call"),
        Binding("m", "send", "message", tooltip="Send a message"),
        Binding("x", "stop", "stop", tooltip="Stop the session's runs and its turn"),
        Binding("b", "budget", "budget", tooltip="Change the budget"),
        Binding("i", "interrupt", "interrupt", tooltip="Interrupt the turn"),
        Binding("r", "read_all", "read all", tooltip="Read every finished thread, as report does"),
    ]
    subject: Live

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        subject = self.subject
        if action == "read_all":
            return not subject.inquiry.is_thorough and len(subject.state.ledger.threads.by_id) > 1
        if action not in ("decide", "send", "stop", "budget", "interrupt"):
            return super().check_action(action, parameters)
        if subject.verdict is None or subject.state.ending or subject.state.failure:
            return False
        if action == "decide":
            return any(wait.kind == "confirmation" for wait in subject.waits)
        if action == "budget":
            return subject.state.history.usage.budget is not None
        return action == "send" or not subject.is_over or bool(subject.verdict.blockers)

    def action_read_all(self) -> None:
        self.subject.read_every_thread()
        self.post_message(Said("Every finished thread is read from now on, to find failures and retries."))

    def action_decide(self, result: str) -> None:
        selected = self.overview.selected
        if self.pane is not self.overview or selected is None or selected.kind != "call":
            self.action_show(0)
            self.overview.select_first()
            self.post_message(Said(f"Select a call, then press {result[0]} again.", WARNING))
        elif (wait := self.find_wait(selected.id)) and wait.kind != "confirmation":
            self.post_message(Said("That call does not wait for approval.", WARNING))
        elif wait:

            async def decide(reason: str) -> str:
                try:
                    return await self.subject.decide(selected.id, result, reason.strip() or None)
                finally:
                    if self.overview.selected == selected:
                        self.overview.select_first()

            title = f"{result.capitalize()} {one_line(wait.call.label)}?"
            reason = "a reason for the agent (optional)" if result == "deny" else None
            dialog = Dialog(
                title,
                call_in_full(self.subject, wait.call),
                subject=self.subject,
                verb=result,
                asks_for=reason,
                must_be_read=result == "allow",
            )
            self._ask(dialog, "Sending the answer…", decide)

    def action_send(self) -> None:
        about = sentence("If the work is over, a message starts new work.")
        dialog = Dialog(
            "Send a message",
            about,
            subject=self.subject,
            verb="send",
            asks_for="the message",
            check=checked_message,
        )
        self._ask(dialog, "Sending the message…", self.subject.send)

    def action_interrupt(self) -> None:
        about = sentence(
            "The turn ends, and its waiting calls are closed. An interrupt ends no run: x stops those."
        )
        dialog = Dialog("Interrupt the session?", about, subject=self.subject, verb="interrupt")
        self._ask(dialog, "Interrupting…", lambda _: self.subject.interrupt())

    def action_budget(self) -> None:
        budget, cost = self.subject.state.history.usage.budget, self.subject.meter.cost
        spent = "" if cost is None else f", of which {money(cost)} is spent"
        about = sentence(
            f"The budget is {money(budget or 0)}{spent}. Once removed, it can never be set again."
        )
        dialog = Dialog(
            "Change the budget",
            about,
            subject=self.subject,
            verb="change",
            asks_for="dollars, or none to remove it",
            check=budget_in_cents,
        )
        self._ask(dialog, "Changing the budget…", lambda usd: self.subject.set_budget(budget_in_cents(usd)))

    def action_stop(self) -> None:
        about = sentence(
            "The agent is asked to stop its runs. Once they have ended, what is left is interrupted."
        )
        dialog = Dialog("Stop the session?", about, subject=self.subject, verb="stop")
        self._ask(dialog, "Stopping…", lambda _: self.subject.stop())

    def _ask(self, dialog: Dialog, meanwhile: str, act: Callable[[str], Awaitable[str]]) -> None:
        app = self.app

        async def write(answer: str) -> None:
            app.post_message(Said(meanwhile, LOADING, _UNTIL_IT_ENDS))
            try:
                app.post_message(Said(await act(answer)))
            except DonewatchError as error:
                app.post_message(Said(str(error), STATES[State.FAILED], seconds=20))

        def on_answer(answer: str | None) -> None:
            # The worker is the app's, so that going back to the table does not cut it short.
            if answer is not None:
                app.run_worker(write(answer), group=WRITES)

        app.push_screen(dialog, on_answer)
