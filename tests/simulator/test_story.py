import runpy
import subprocess
import sys
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from donewatch.simulator.demo import DEMO_SPEED, contract_review
from donewatch.testing import Story

RECORDINGS = Path(__file__).parents[2] / "recordings"


def stamps(events):
    return [datetime.fromisoformat(event["processed_at"]) for event in events]


def test_a_plain_turn_has_the_order_of_real_traffic():
    story = Story()
    story.turn()

    assert [event["type"] for event in story.events] == [
        "session.status_running",
        "session.thread_status_running",
        "user.message",
        "span.model_request_start",
        "agent.message",
        "span.model_request_end",
        "session.thread_status_idle",
        "session.usage",
        "session.status_idle",
    ]
    message, request = stamps(story.events[2:4])
    assert request - message == timedelta(microseconds=1)


def test_stamps_rise_and_ids_do_not():
    events = contract_review().events
    ids = [event["id"] for event in events]

    assert stamps(events) == sorted(set(stamps(events)))
    assert ids != sorted(ids)
    assert len(set(ids)) == len(ids)
    assert {len(each) for each in ids} == {len("sevt_") + 24}


def test_a_failed_subagent_never_idles_on_the_sessions_list():
    story = Story()
    story.user()
    child = story.delegate()
    child.fail("billing_error", listed_as="running")
    story.end_turn()

    about_child = [each["type"] for each in story.events if each.get("session_thread_id") == child.id]
    assert about_child == ["session.thread_created", "session.thread_status_running"]
    assert [each["type"] for each in child.events[-2:]] == ["session.error", "session.status_idle"]
    assert (story.session["status"], story.threads[1]["status"]) == ("idle", "running")


def test_an_answer_to_a_call_that_does_not_wait_is_a_mistake():
    story = Story()
    with pytest.raises(ValueError, match="not a waiting call"):
        story.confirm(story.tool())


def test_the_review_loses_three_contracts_behind_a_completed_run():
    story = contract_review()
    lines = story.records()
    names = Counter(each["filename"] for line in lines for each in line.get("files", ()))
    failed = Counter(
        line["events"][1]["content"][0]["text"]
        for line in lines
        if line["type"] == "donewatch.thread_events"
        and any(each["type"] == "session.error" for each in line["events"])
    )
    working, most_at_once = set(), 0
    for event in story.events:
        if event["type"] == "session.thread_created":
            working.add(event["session_thread_id"])
        elif event["type"] == "session.thread_status_terminated":
            working.remove(event["session_thread_id"])
        most_at_once = max(most_at_once, len(working))
    times = stamps(story.events)

    assert (len(names), names.total()) == (297, 300)
    assert sorted(failed.values()) == [1, 1, 1, 1, 2, 2, 2]
    assert [each["result"] for each in story.events if "result" in each][-1] == {"type": "completed"}
    assert most_at_once == 64
    assert 45 < (times[-1] - times[0]).total_seconds() / DEMO_SPEED < 75


def test_the_recordings_are_current_and_indexed(tmp_path):
    made = runpy.run_path(str(RECORDINGS / "make.py"))["make"](tmp_path)

    assert {path.name for path in made} == {path.name for path in RECORDINGS.glob("*.jsonl")}
    for path in made:
        is_current = path.read_bytes() == (RECORDINGS / path.name).read_bytes()
        assert is_current, f"{path.name} is stale; run recordings/make.py"
        assert f"`{path.name}`" in (RECORDINGS / "README.md").read_text()


def test_a_recording_gives_its_story_back():
    story = contract_review()
    again = Story.from_records(story.records())

    assert again.events == story.events
    for key in ("id", "title", "agent", "metadata", "status", "budget", "usage", "updated_at"):
        assert again.session[key] == story.session[key]
    assert again.children[5].events == story.children[5].events
    assert [each["agent"] for each in again.threads] == [each["agent"] for each in story.threads]


def test_plain_events_are_enough_to_derive_the_objects():
    story = Story(budget_usd=2)
    story.user()
    child = story.delegate()
    story.reach_budget()

    again = Story.from_records(story.events, session_id="sesn_other")

    assert again.session["id"] == "sesn_other"
    for key in ("status", "budget", "usage"):
        assert again.session[key] == story.session[key]
    assert [each["id"] for each in again.threads] == [story.primary_id, child.id]


def test_the_kit_needs_neither_pytest_nor_the_detector():
    code = "import sys; from donewatch.testing import Simulator; Simulator(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)

    assert "uvicorn" in loaded.stdout.split()
    assert not {"pytest", "donewatch.state"} & set(loaded.stdout.split())


def test_every_page_of_a_recorded_thread_list_counts():
    story = Story()
    story.delegate(model="claude-haiku-5-5")
    story.delegate(model="claude-opus-5-6")
    pages = [{"type": "donewatch.threads", "threads": [each]} for each in story.threads]

    again = Story.from_records(story.events + pages)

    assert [each["agent"] for each in again.threads] == [each["agent"] for each in story.threads]


@pytest.mark.parametrize(("budget_usd", "last"), [(5, "session.usage"), (None, "session.thread_status_idle")])
def test_with_a_budget_usage_follows_a_subagents_idle(budget_usd, last):
    story = Story(budget_usd=budget_usd)
    story.delegate().finish()

    assert story.events[-1]["type"] == last


def test_a_childs_status_events_are_the_same_on_both_lists():
    story = Story()
    child = story.start_run().thread()
    child.finish()

    own = [each for each in child.events if "status" in each["type"]]
    assert [each["type"].rpartition("_")[2] for each in own] == ["running", "idle", "terminated"]
    assert all(each in story.events for each in own)


def test_cost_in_mid_turn_survives_saving_and_playing_a_story(simulator):
    story = Story(budget_usd=9)
    story.user()
    for _ in range(3):
        story.spend(1)
        story.wait(40)
        story.think()
    played = len(story.events)
    story.spend(2)
    story.end_turn()
    session = simulator.add(Story.from_records(story.records()), played=played)
    assert session.session["usage"]["list_cost"]["amount"] == "300"
