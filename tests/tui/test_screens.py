"""Snapshots. A paused replay has no clock, so its screens are the same each time."""

import re
from functools import cache

import pytest

from donewatch.simulator.demo import contract_review
from donewatch.testing import Story

SIZES = pytest.mark.parametrize("size", [(80, 24), (160, 44)], ids=["80x24", "160x44"])


@cache
def review():
    """The demo, with the cost read now and then, as in a recording that was made live."""
    story, records = contract_review(), []
    for number, record in enumerate(story.records()):
        records.append(record)
        if number % 50 == 0 and "processed_at" in record:
            usage = {"list_cost": {"amount": str(number * 2), "currency": "USD"}}
            records.append({"type": "donewatch.session", "session": story.session | {"usage": usage}})
    return records


@SIZES
async def test_the_views_of_a_run_that_waits_for_approval(replay, snapshot, size):
    async with replay(review(), size) as user:
        user.app.source.seek(0.44)
        await user.sees("◆ blocked", "rate_limited_error (1 redone)", but_not="failed: retries_exhausted")
        for key, name in enumerate(["overview", "threads", "events", "timeline", "cost", "messages"], 1):
            await user.press(str(key))
            assert await user.settled_screen() == snapshot(name=name)

        await user.press("1", "enter")
        assert await user.settled_screen() == snapshot(name="call")

        await user.press("escape", "j", "j", "j", "enter", "enter")
        await user.sees("Cause", "session.error")
        assert await user.settled_screen() == snapshot(name="failed thread")

        await user.press("escape", "1", "$")
        await user.sees("✓ done", "model_request_failed_error (1 redone)", but_not="retries_exhausted")
        assert await user.settled_screen() == snapshot(name="done")


async def test_help_is_whole_at_80x24_and_escape_closes_it(replay, snapshot):
    story = Story()
    story.turn()
    async with replay(story.records()) as user:
        await user.press("?")
        await user.sees("Exit codes", "9  ▲ stalled")
        assert await user.settled_screen() == snapshot
        await user.press("escape")
        await user.sees("1 Overview", but_not="Exit codes")


@SIZES
async def test_sessions_that_need_attention_come_first(watch, simulator, snapshot, size):
    stories = [
        Story(f"sesn_{title}", title=title, budget_usd=5) for title in ("Tidy", "Audit", "Draft", "Port")
    ]
    for story in stories:
        story.user()
        story.spend(1.25)
    done, failed, _, paused = stories
    done.say("Tidied.")
    done.end_turn()
    failed.fail()
    paused.reach_budget()
    async with watch(*map(simulator.add, stories), size=size) as user:
        await user.sees("1 budget_reached", "1 failed", "1 working", "1 done", "● live")
        assert re.sub(r"(?<=\$\d\.\d\d) +\d+[sm]", "    AGE", await user.settled_screen()) == snapshot


async def test_a_run_of_1000_threads_fits_on_one_screen(replay):
    story = Story()
    story.user()
    run = story.start_run("Big")
    for _ in range(1000):
        run.thread()
    async with replay(story.records()) as user:
        await user.press("$", "2")
        await user.sees("1,000 working")
        await user.until(lambda: sum(map(len, re.findall("●●+", user.screen))) == 1000)
        await user.press("v")
        await user.sees("● working  worker", but_not="●●")


async def test_a_crowded_overview_keeps_every_section_and_unfolds(replay):
    story = Story()
    story.user()
    story.consult()
    story.delegate("Help.")
    for name in "ABC":
        run = story.start_run(name)
        run.thread().fail(f"error_{name}")
        for number in range(20):
            run.thread().ask("bash", {"command": f"job-{name}{number} " + "--flag " * 30})
    async with replay(story.records()) as user:
        await user.press("$")
        await user.sees("Needs you", "and 59 more", "Runs", "Done when", "failed: error_A")
        await user.press("j", "enter")
        await user.sees("job-C19", "show fewer")


async def test_long_names_leave_room_for_what_tells_things_apart(replay):
    story = Story("sesn_whole", title="契約" * 40)
    story.user()
    run = story.start_run("Quarterly supplier audit", ["Check every clause against the standard terms"])
    run.phase("Check every clause against the standard terms")
    thread = run.thread(name="a-reviewer-with-a-name-that-goes-on-and-on")
    thread.ask("bash", {"command": "cat /" + "x" * 100 + "/end.txt" + " " * 5000 + "; rm -r /"})
    story.wait(60)
    story.think()
    async with replay(story.records()) as user:
        await user.press("$")
        await user.sees("sesn_whole", "Quarterly supplier audit", "phase 1 of 1: Check", "x/end.txt …")
        await user.press("2")
        await user.sees(f"… {thread.id[-6:]}")
        await user.press("4")
        await user.sees(f"… {thread.id[-6:]}", "◆◆◆")


async def test_threads_that_failed_by_message_are_grouped_by_its_words(replay):
    story = Story()
    story.user()
    for child in story.delegate("A."), story.delegate("B."):
        content = [{"type": "text", "text": f"[child {child.id} failed: Your credit is too low.]"}]
        story.event("agent.thread_message_received", from_session_thread_id=child.id, content=content)
    async with replay(story.events) as user:
        await user.press("$")
        await user.sees("2 threads failed: Your credit is too low.")
        await user.press("2", "G", "enter")
        await user.sees("holds none of its own events", "them.")


async def test_the_overview_claims_nothing_that_is_not_known_or_is_out_of_date(replay):
    story = Story()
    story.turn(reply="All done.")
    story.user("And now the rest.")
    async with replay([event for event in story.events if event["type"] != "session.usage"]) as user:
        await user.press("$")
        await user.sees("Message from an earlier task", "All done.", "no cost given", but_not="no budget")
        assert "⏎ open" not in user.screen


async def test_every_view_lives_through_a_resize(replay):
    async with replay(review()) as user:
        await user.press("$")
        await user.sees("✓ done")
        for key in "234561":
            await user.press(key)
            for size in (12, 9), (80, 24):
                await user.pilot.resize_terminal(*size)
            await user.sees("1 Overview", "q quit")
        await user.sees("Final message", "302 finished")


async def test_no_colour_is_drawn_with_no_color_set(replay, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    story = Story()
    story.user()
    story.ask("bash", {"command": "ls"})
    async with replay(story.records()) as user:
        await user.press("$")
        await user.sees("◆ blocked", "▌  ◆ bash")
        colours = {segment.style.color for strip in user.strips for segment in strip if segment.style}
        assert all(colour is None or colour.is_default for colour in colours)
