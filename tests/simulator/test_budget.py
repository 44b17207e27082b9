import pytest

from donewatch.testing import Story


def started():
    story = Story(budget_usd=5)
    story.user()
    return story


def stops(live, kind="session.status_idle"):
    return [event["stop_reason"]["type"] for event in live.events if event["type"] == kind]


def said(live):
    return [event["content"][0]["text"] for event in live.events if event["type"] == "agent.message"]


@pytest.mark.parametrize("speed", [None, 1000])
def test_cost_pauses_a_story_at_its_next_model_request(simulator, http, speed):
    story = started()
    for step in ("One.", "Two.", "Three."):
        story.spend(3)
        story.say(step)
    story.end_turn()
    live = simulator.add(story, played=0)
    with http.listen(live) as stream:
        live.play(speed=speed)
        assert http.frames(stream, 9)[-1]["stop_reason"] == {"type": "budget_reached"}
    assert said(live) == ["One."]
    assert http.tell(live).status_code == 400

    http.set_budget(live, None)
    live.wait_until_played()

    assert said(live) == ["One.", "Two.", "Three."]
    assert stops(live) == ["budget_reached", "end_turn"]


def test_cost_from_outside_pauses_threads_and_runs_each_time_it_reaches_the_cap(simulator, http):
    story = started()
    run = story.start_run()
    thread = run.thread()
    story.end_turn()
    played = len(story.events)
    thread.tool()
    thread.tool()
    thread.spend(2)
    thread.finish("Done.")
    run.end()
    story.end_turn()
    live = simulator.add(story, played)

    live.spend(5)
    live.play()
    assert http.types(live)[-3:] == ["workflow_run.status_idle", "session.usage", "session.status_idle"]
    http.set_budget(live, "600")
    assert stops(live) == ["budget_reached", "budget_reached"]
    http.set_budget(live, "900")
    assert stops(live) == ["budget_reached", "budget_reached", "end_turn"]
    assert http.types(live).count("workflow_run.status_running") == 3


def test_a_turn_that_ends_at_the_cap_gets_its_end_only_after_a_raise(simulator, http):
    def reply(story, text):
        story.say("Done.")
        story.spend(6)
        story.end_turn()

    live = simulator.add(Story(budget_usd=5), reply=reply, pickup_delay=None)
    http.tell(live)
    live.pick_up()
    assert (stops(live, "session.thread_status_idle"), stops(live)) == (["end_turn"], ["budget_reached"])

    http.set_budget(live, "700")
    assert http.types(live)[-2:] == ["session.updated", "session.status_idle"]
    assert stops(live) == ["budget_reached", "end_turn"]


def test_a_recording_is_paused_only_where_it_was(simulator):
    story = started()
    story.spend(6)
    story.end_turn()
    story.turn()

    assert stops(simulator.add(Story.from_records(story.records()))) == ["end_turn", "end_turn"]


@pytest.fixture
def hidden(simulator):
    """A session at its cap, whose stop reason shows only that a child's call waits."""
    story = started()
    child = story.delegate()
    call = child.custom_tool("lookup")
    child.block()
    story.reach_budget()
    return simulator.add(story), call


def test_an_answer_at_the_cap_restarts_nothing(http, hidden):
    live, call = hidden
    http.give_result(live, call)

    assert stops(live) == ["requires_action", "budget_reached"]
    assert live.session["status"] == "idle"


def test_a_raise_restarts_the_threads_that_a_waiting_call_hid(http, hidden):
    live, _ = hidden
    http.set_budget(live, "900")

    assert said(live) == ["Done."]
    assert stops(live) == ["requires_action", "requires_action"]


def test_a_raise_does_not_resume_a_run_that_an_interrupt_paused(simulator, http):
    story = started()
    story.start_run()
    story.interrupt()
    story.user()
    story.reach_budget()
    live = simulator.add(story)

    http.set_budget(live, "900")

    assert http.types(live).count("workflow_run.status_running") == 1
