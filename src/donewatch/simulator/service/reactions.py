"""What the service and the simulated agent do about a client's requests."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from donewatch.simulator.ledger import CALL_ID_KEYS, CONFIRMATION
from donewatch.simulator.service import inputs
from donewatch.simulator.service.meter import ends_the_turn
from donewatch.simulator.service.player import Player
from donewatch.simulator.service.refusal import Refusal
from donewatch.simulator.service.updates import check_update
from donewatch.simulator.story import moves, stops
from donewatch.simulator.story.script import Script
from donewatch.simulator.story.story import Story
from donewatch.simulator.wire import Json, encode, format_stamp, make_id, text_of

ASKS_TO_STOP = re.compile(r"\b(stop|cancel)\b", re.IGNORECASE)


@dataclass
class Behaviour:
    """How a session takes what clients send. It can be changed while the session runs."""

    reply: Callable[[Story, str], None] | None = None
    """Writes the turn that answers a message, given its text. The default says "Done." and ends the turn."""
    obeys_stop: bool = True
    """Whether the default turn stops the open runs when a message says "stop" or "cancel"."""
    pickup_delay: float | None = 0.05
    """Seconds that a message stays queued at least. With None, until `pick_up()`."""
    cross_post_answers: bool = True
    """Whether the answer to a child's call also shows on the session's own list."""
    interrupt_pauses_runs: bool = True
    queued_in_filtered_lists: bool = False
    """Whether a list with a time filter includes queued input."""


class Reactions:
    """Every method but the coroutine expects the player's `changed` to be held."""

    def __init__(self, player: Player, behaviour: Behaviour) -> None:
        self.behaviour = behaviour
        self._player = player
        self._store = player.store
        self._ledger = player.store.ledger
        self._random = Random(f"sent to {player.store.settings['id']}")
        self._pickup_due = False
        self._unread_outcome: Json | None = None
        self._early_results: dict[str, Json] = {}
        """Results that wait for the answer to an earlier call, by their call's id."""
        player.after_playing = self._pick_up_if_free

    @property
    def unread_input(self) -> list[Json]:
        """An outcome is stamped on receipt, so it is not among the queued events."""
        outcome = [self._unread_outcome] if self._unread_outcome and self._ledger.active_outcome else []
        return [*self._ledger.queued.values(), *outcome]

    def send(self, body: object, *, from_worker: bool) -> list[Json]:
        events = inputs.check_send(body, self._ledger, async_tools=self._async_tools, from_worker=from_worker)
        accepted = []
        for sent in events:
            event = {"id": make_id("sevt", self._random), **sent}
            if event["type"] in inputs.ANSWERS:
                accepted += self._answer(event)
            elif event["type"] == "user.interrupt":
                self._interrupt(event)
                accepted.append(event)
            else:
                accepted.append(self._queue(event))
            self._apply_early_results()
        self._player.go_on()
        return accepted

    def update(self, body: object) -> None:
        inputs.check_not_ended(self._ledger)
        changes = check_update(body, self._store.session(), self._ledger)
        if "agent" in changes:
            self._check_at_rest("updated", runs_too=True)
        if not changes:
            return
        was_paused = self._ledger.is_paused_at_budget
        with self._player.improvise() as story:
            script = story._script
            shown = {key: value for key, value in changes.items() if value != {}}
            if "budget" in changes:
                self._change_budget(script, shown)
            else:
                story.event("session.updated", **shown)
            # Metadata that is cleared shows in no event.
            script.cue("settings", changes)
        if was_paused:
            self._finish_unscripted_turn()
        self._player.go_on()

    def archive(self, *, force: bool = False) -> None:
        if self._ledger.archived is not None:
            return
        if not force:
            self._check_at_rest("archived")
        self._player.playlist.drop()
        with self._player.improvise(streamed=False) as story:
            for run in story.open_runs:
                run.end("stopped")
        self._ledger.archived = self._player.time.now()

    def archive_thread(self, thread_id: str) -> None:
        thread = self._ledger.threads[thread_id]
        if thread.run in self._ledger.open_runs:
            raise Refusal("the thread belongs to an open run", code="workflow_run_open")
        if thread_id == self._ledger.primary or thread_id in self._ledger.working:
            raise Refusal("only an idle child thread can be archived")
        if thread.status != "terminated":
            self._player.playlist.drop(thread_id)
            with self._player.improvise() as story:
                moves.terminate_thread(story._script, thread_id)
            self._player.go_on()

    def delete(self, *, force: bool = False) -> None:
        if not force:
            self._check_at_rest("deleted")
        self._player.playlist.drop()
        with self._player.improvise() as story:
            story.event("session.deleted")

    def pick_up(self) -> None:
        self._pickup_due = False
        if unread := self.unread_input:
            self._unread_outcome = None
            with self._player.improvise() as story:
                story.pick_up()
                moves.open_request(story._script, None)
                self._reply(story, "\n".join(text_of(each) or each.get("description", "") for each in unread))
            self._player.go_on()

    @property
    def _async_tools(self) -> bool:
        return bool(self._store.settings["async_tools"]["type"] == "enabled")

    @property
    def _on_rails(self) -> bool:
        """A recording plays to its end as recorded, whatever is sent."""
        return self._player.is_recording and bool(self._player.playlist)

    def _check_at_rest(self, verb: str, *, runs_too: bool = False) -> None:
        if runs_too and self._ledger.open_runs:
            raise Refusal("a workflow run is open", code="workflow_run_open")
        if self._store.session()["status"] in ("running", "rescheduling"):
            raise Refusal(f"a running session cannot be {verb}")

    def _change_budget(self, script: Script, changes: Json) -> None:
        playlist = self._player.playlist
        stopped_by, playlist.stopped_by = playlist.stopped_by, None
        if stopped_by:
            # If only the turn's end is left, that is the fresh idle which follows the update.
            stops.change_budget(script, changes, restart=not ends_the_turn(stopped_by))
        else:
            playlist.replies.add(stops.budget_raise(script))
            stops.change_budget(script, changes, restart=not self._on_rails)

    def _answer(self, event: Json) -> list[Json]:
        kind = event["type"]
        call_id = event[CALL_ID_KEYS[kind]]
        call = self._ledger.calls.get(call_id)
        if kind != CONFIRMATION and (call is None or call_id in self._early_results):
            return []
        if kind != CONFIRMATION and self._is_behind_another_call(call_id):
            self._early_results[call_id] = event
            self._store.logs[None].queued[event["id"]] = (kind, encode(event))
            with self._player.improvise() as story:
                story.event("session.status_idle", stop_reason=self._ledger.stop_reason)
        else:
            self._apply(call_id, event)
        # A result is stamped on receipt, but the list can then show another stamp.
        stamp = {} if kind == CONFIRMATION else {"processed_at": self._stamp()}
        return [event | stamp | ({"session_thread_id": call.child} if call and call.child else {})]

    def _is_behind_another_call(self, call_id: str) -> bool:
        # A story that is not held has answers of its own to come, which nothing here would notice.
        waits = self._ledger.idle_reason == "requires_action" and self._player.playlist.peek() is None
        return waits and not self._async_tools and call_id in self._ledger.calls_of(None)[1:]

    def _apply_early_results(self) -> None:
        while due := [each for each in self._early_results if each not in self._ledger.calls_of(None)[1:]]:
            self._apply(due[0], self._early_results.pop(due[0]))

    def _apply(self, call_id: str, event: Json) -> None:
        kind, call = event["type"], self._ledger.calls.get(call_id)
        if call is None or call.awaits[0] != kind or self._on_rails:
            with self._player.improvise() as story:
                story.event(**event)
            return
        settled = call.awaits if event.get("result") == "deny" else (kind,)
        self._player.playlist.replies.update((call_id, each) for each in settled)
        with self._player.improvise() as story:
            moves.answer(story._script, event, cross_post=self.behaviour.cross_post_answers)
        if call.child is None:
            self._finish_unscripted_turn()

    def _interrupt(self, event: Json) -> None:
        ledger, playlist = self._ledger, self._player.playlist
        if ledger.idle_reason == "budget_reached":
            return
        if self._on_rails:
            with self._player.improvise() as story:
                story.event(**event)
            return
        target, pause_runs = event.get("session_thread_id"), self.behaviour.interrupt_pauses_runs
        if target in (None, ledger.primary):
            runs_go_on = ledger.open_runs and (target or not pause_runs)
            children_go_on = target and ledger.working.keys() - {target}
            if (ledger.status != "idle" or ledger.calls) and not (runs_go_on or children_go_on):
                playlist.drop()
        elif not ledger.threads[target].run:
            playlist.drop(target)
        waiting = dict(ledger.calls)
        with self._player.improvise() as story:
            stops.interrupt(story._script, event, pause_runs=pause_runs)
        # What is left of the story must not hold at a call that nobody can answer any more.
        for call_id in waiting.keys() - ledger.calls.keys():
            playlist.replies.update((call_id, kind) for kind in waiting[call_id].awaits)

    def _queue(self, event: Json) -> Json:
        is_outcome = event["type"] == "user.define_outcome"
        with self._player.improvise() as story:
            if is_outcome:
                defaults: Json = {"max_iterations": 3, "outcome_id": make_id("outc", self._random)}
                self._unread_outcome = event = defaults | event
                story.event(**event)
            else:
                story.event(**event, processed_at=None)
        if (delay := self.behaviour.pickup_delay) is not None:
            self._player.spawn(self._pick_up_after(delay))
        return event | {"processed_at": self._stamp()} if is_outcome else event

    async def _pick_up_after(self, seconds: float) -> None:
        await self._player.time.clock.sleep(seconds)
        with self._player.changed:
            self._pickup_due = True
            self._player.go_on()

    def _pick_up_if_free(self) -> None:
        ledger = self._ledger
        if not self._pickup_due or self._on_rails or self._store.deleted or ledger.archived is not None:
            return
        paused = ledger.status == "terminated" or ledger.is_paused_at_budget
        blocked = ledger.calls_of(None) and not self._async_tools
        between_turns = ledger.primary not in ledger.working and (ledger.status == "idle" or ledger.busy)
        if not paused and not blocked and (between_turns or not self._player.playlist):
            self.pick_up()

    def _finish_unscripted_turn(self) -> None:
        """A story that ended in mid-turn has just been set going again."""
        ledger = self._ledger
        if not self._player.playlist and ledger.primary in ledger.working and not ledger.calls_of(None):
            with self._player.improvise() as story:
                self._reply(story, "")

    def _reply(self, story: Story, text: str) -> None:
        if self.behaviour.reply:
            self.behaviour.reply(story, text)
            return
        stopping = story.open_runs if self.behaviour.obeys_stop and ASKS_TO_STOP.search(text) else []
        for run in stopping:
            run.end("stopped")
        story.say("I stopped the runs." if stopping else "Done.")
        if story._script.ledger.active_outcome and not story.open_runs:
            story.grade()
        story.end_turn()

    def _stamp(self) -> str:
        return format_stamp(self._player.time.now())
