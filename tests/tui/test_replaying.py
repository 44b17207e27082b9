"""The player's keys, and the cost meter."""

import threading

import pytest

from donewatch.recording.replay import Timeline
from donewatch.testing import Story
from donewatch.tui.model.meter import Meter


def approval():
    story = Story()
    story.user()
    story.wait(600)
    call = story.ask("bash", {"command": "make"})
    story.wait(600)
    story.confirm(call)
    story.wait(600)
    story.say("Made.")
    story.end_turn()
    return story.records()


async def test_it_steps_and_jumps_between_verdicts(replay):
    async with replay(approval()) as user:
        await user.sees("replay paused", "event 1 of")
        await user.press(".", ".", ",")
        await user.sees("event 2 of")
        for key, state in ("n", "◆ blocked"), ("n", "● working"), ("n", "✓ done"), ("p", "● working"):
            await user.press(key)
            await user.sees(state)
        await user.press("6")
        await user.sees("Do the work.", but_not="Made.")
        await user.press("0")
        await user.sees("event 1 of", "No messages yet.")


async def test_a_jump_does_not_wait_for_the_rest_of_the_recording(replay, monkeypatch):
    changes, may_go_on = Timeline.changes, threading.Event()

    def held_after_the_block(timeline):
        for change in changes(timeline):
            yield change
            if change.decision.state == "blocked":
                may_go_on.wait()

    monkeypatch.setattr(Timeline, "changes", held_after_the_block)
    async with replay(approval()) as user:
        await user.press("n")
        await user.sees("◆ blocked")
        await user.press("n")
        may_go_on.set()
        await user.sees("● working")


async def test_a_long_seek_does_not_show_the_old_verdict_at_the_new_position(replay, monkeypatch):
    monkeypatch.setattr("donewatch.tui.model.playback._FAR", 3)
    async with replay(approval()) as user:
        await user.sees("● working")
        playback, screens = user.app.source, []
        take = playback._take

        def look_then_take(events):
            user.app.sync()
            screens.append("".join(strip.text for strip in user.app.screen._header._painted))
            take(events)

        playback._take = look_then_take
        await user.press("$")
        await user.sees("✓ done")
    assert any("end of replay" in screen and "loading" in screen for screen in screens)


async def test_it_seeks_changes_speed_and_plays_to_the_end(replay):
    async with replay(approval(), speed=1024) as user:
        await user.press(">", ">", "<", "+", "+", "-")
        await user.sees("1m30s of 30m", "2048x")
        await user.press("space")
        await user.sees("end of replay", "✓ done", "Made.")


async def test_leaving_early_gives_the_verdict_of_the_whole_recording(replay):
    async with replay(approval()) as user:
        await user.sees("● working")
        await user.press("q")
    assert user.app.source.parting_verdict().state == "done"


async def test_a_recording_with_no_events_can_be_watched(replay):
    async with replay(Story().records()) as user:
        await user.press(*"23456.,n1")
        await user.sees("○ not_started", "send the first message")


def test_the_burn_rate_is_that_of_the_last_five_minutes():
    meter = Meter()
    for time, cents in (100, 5000), (700, 5000), (1000, 5600), (850, 5300), (1000, 10):
        meter.read(time, cents)
    assert meter.cost == 5600
    assert meter.rate(began=0) == pytest.approx(2)

    meter.read(1300, 5600)
    assert meter.rate(began=0) == 0
