import pytest

from donewatch.testing import Story

INTERRUPT = {"type": "user.interrupt"}
MESSAGE = {"type": "user.message", "content": [{"type": "text", "text": "Go on."}]}
SYSTEM = {"type": "system.message", "content": [{"type": "text", "text": "Be brief."}]}
OUTCOME = {"type": "user.define_outcome", "description": "A plan", "rubric": {"type": "text", "content": "x"}}
SEARCH_RESULT = {
    "type": "search_result",
    "source": "wiki",
    "title": "Fees",
    "content": [],
    "citations": {"enabled": False},
}


def started(**settings):
    story = Story(**settings)
    story.user()
    return story


def with_open_run(**settings):
    story = started(**settings)
    story.start_run().thread()
    story.end_turn()
    return story


def of_type(live, kind):
    return [event for event in live.events if event["type"] == kind]


def last_stop(live):
    assert live.events[-1]["type"] == "session.status_idle"
    return live.events[-1]["stop_reason"]


def test_a_message_is_queued_at_the_tail_and_moves_when_picked_up(simulator, http):
    story = started()
    story.say("First.")
    story.end_turn()
    live = simulator.add(story, played=4, reply=lambda story, text: story.say(text.upper()))

    (sent,) = http.tell(live, "again").json()["data"]
    live.play(2)
    assert "processed_at" not in sent
    assert http.listed(live)[-1] == sent

    live.play()
    live.wait_until_played()
    assert http.types(live)[8:12] == [
        "session.status_idle",
        "session.status_running",
        "session.thread_status_running",
        "user.message",
    ]
    assert [each["id"] for each in live.events].count(sent["id"]) == 1
    assert of_type(live, "agent.message")[-1]["content"][0]["text"] == "AGAIN"


def test_an_outcome_starts_work_and_is_graded(simulator, http):
    live = simulator.add(Story(), pickup_delay=None)

    assert http.submit(live, OUTCOME).json()["data"][0]["outcome_id"].startswith("outc_")
    assert "processed_at" in http.listed(live)[0]
    assert http.session(live)["outcome_evaluations"][0]["result"] == "pending"
    assert http.submit(live, OUTCOME).status_code == 400
    live.pick_up()
    assert http.session(live)["outcome_evaluations"][0]["result"] == "satisfied"


@pytest.mark.parametrize(("answer", "is_error"), [("allow", False), ("deny", True)])
def test_a_story_holds_until_the_client_answers(simulator, http, answer, is_error):
    story = started()
    call = story.ask()
    story.hold()
    story.say("Over.")
    story.end_turn()
    live = simulator.add(story)
    assert last_stop(live) == {"type": "requires_action", "event_ids": [call]}
    assert call in http.tell(live).json()["error"]["message"]

    http.confirm(live, call, answer)

    assert http.types(live) == [event["type"] for event in story.events]
    assert of_type(live, "agent.tool_result")[0]["is_error"] is is_error


@pytest.mark.parametrize("speed", [None, 1000])
def test_64_threads_hold_independently(simulator, http, speed):
    story = started()
    run = story.start_run()
    story.end_turn()
    calls = {}
    for _ in range(64):
        thread = run.thread()
        calls[thread.ask()] = thread.id
        thread.hold()
        thread.finish("Done.")
    run.end()
    story.say("All done.")
    story.end_turn()
    live = simulator.add(story)
    live.play(speed=speed)
    assert len(of_type(live, "agent.tool_use")) == 64
    assert live.session["status"] == "running"

    first, *others = calls
    with http.listen(live) as stream:
        for call in reversed(others):
            http.confirm(live, call)
        http.frames(stream, 63 * 4)
    finished = {each["session_thread_id"] for each in of_type(live, "session.thread_status_terminated")}
    assert finished == {calls[call] for call in others}
    assert not of_type(live, "workflow_run.status_ended")

    http.confirm(live, first)
    live.wait_until_played()
    assert last_stop(live) == {"type": "end_turn"}
    assert len(live.events) == len(story.events)


def test_a_client_can_answer_before_the_story_does(simulator, http):
    story = started()
    call = story.ask()
    story.block()
    played = len(story.events)
    story.confirm(call)
    story.end_turn()
    live = simulator.add(story, played)

    http.confirm(live, call, "deny")
    live.play()

    assert [each["result"] for each in of_type(live, "user.tool_confirmation")] == ["deny"]


def test_partial_answers_repeat_the_idle_in_the_order_of_the_calls(simulator, http):
    story = started()
    first, second, third = (story.custom_tool("lookup") for _ in range(3))
    story.block()
    live = simulator.add(story)

    http.give_result(live, first)
    assert last_stop(live)["event_ids"] == [second, third]
    (early,) = http.give_result(live, third).json()["data"]
    idle, queued = http.listed(live)[-2:]
    assert idle["stop_reason"]["event_ids"] == [second, third]
    assert (queued["id"], "processed_at" in queued, "processed_at" in early) == (early["id"], False, True)
    assert http.give_result(live, third).json() == {"data": []}

    http.give_result(live, second)
    results = of_type(live, "user.custom_tool_result")
    assert [each["custom_tool_use_id"] for each in results] == [first, second, third]
    assert results[-1]["processed_at"] != early["processed_at"]
    assert last_stop(live) == {"type": "end_turn"}


def test_a_custom_tool_that_asks_needs_its_confirmation_first(simulator, http):
    story = started()
    call = story.custom_tool("pay", ask=True)
    story.hold()
    story.end_turn()
    live = simulator.add(story)

    assert http.give_result(live, call).status_code == 400
    http.confirm(live, call)
    assert last_stop(live)["event_ids"] == [call]
    http.give_result(live, call)
    assert last_stop(live) == {"type": "end_turn"}


def test_a_late_confirmation_gets_200_and_a_late_result_400(simulator, http):
    story = started()
    run = story.start_run()
    thread = run.thread()
    asked, custom = thread.ask(), thread.custom_tool("lookup")
    run.end("stopped")
    live = simulator.add(story)

    assert http.confirm(live, asked).status_code == 200
    assert "agent.tool_result" not in http.types(live, f"threads/{thread.id}/events")
    assert http.give_result(live, custom).status_code == 400
    assert http.confirm(live, custom).status_code == 400


def test_a_childs_answer_can_stay_on_its_own_list(simulator, http):
    story = started()
    child = story.delegate()
    call = child.custom_tool("lookup")
    live = simulator.add(story, cross_post_answers=False)

    http.give_result(live, call)

    assert "user.custom_tool_result" in http.types(live, f"threads/{child.id}/events")
    assert "user.custom_tool_result" not in http.types(live)


def test_only_a_worker_may_send_a_tool_result(simulator, http):
    story = started(environment="self_hosted")
    result = {"type": "user.tool_result", "tool_use_id": story.worker_tool()}
    story.block()
    live = simulator.add(story)

    assert http.submit(live, result).status_code == 403
    assert http.submit(live, result, headers={"x-api-key": simulator.worker_key}).status_code == 200
    assert last_stop(live) == {"type": "end_turn"}


@pytest.mark.parametrize(
    "bad",
    [
        {"type": "agent.message"},
        {"type": "user.message", "content": []},
        {"type": "user.message", "content": [{"type": "text", "text": ""}]},
        {"type": "user.message", "content": [{"type": "redacted"}]},
        {"type": "user.message", "content": [{"type": "image"}]},
        {"type": "user.message", "content": [SEARCH_RESULT]},
        OUTCOME | {"max_iterations": 21},
        OUTCOME | {"rubric": {"type": "text"}},
        SYSTEM,
        {"type": "user.interrupt", "id": "sevt_mine"},
        {"type": "user.interrupt", "session_thread_id": "main"},
        {"type": "user.tool_confirmation", "result": "allow"},
        "text",
    ],
)
def test_one_bad_event_refuses_the_whole_send(simulator, http, bad):
    live = simulator.add(started())

    assert http.submit(live, INTERRUPT, bad).status_code == 400
    assert (live.received, len(live.events)) == ([], 4)


def test_an_interrupt_closes_calls_and_ends_the_turn_once(simulator, http):
    story = started()
    story.ask()
    story.hold()
    story.say("Never said.")
    live = simulator.add(story)
    before = len(live.events)

    http.submit(live, INTERRUPT)
    http.submit(live, INTERRUPT)

    assert http.types(live)[before:] == [
        "agent.tool_result",
        "user.interrupt",
        "session.thread_status_idle",
        "session.usage",
        "session.status_idle",
        "user.interrupt",
    ]


@pytest.mark.parametrize(("pauses", "status"), [(True, "idle"), (False, "running")])
def test_an_interrupt_ends_no_run(simulator, http, pauses, status):
    live = simulator.add(with_open_run(), interrupt_pauses_runs=pauses)

    http.submit(live, INTERRUPT)

    assert live.session["status"] == status
    assert not of_type(live, "workflow_run.status_ended")


def test_an_interrupt_aimed_at_a_child_spares_the_rest(simulator, http):
    story = started()
    hit, _ = story.delegate(), story.delegate()
    live = simulator.add(story)

    http.submit(live, INTERRUPT | {"session_thread_id": hit.id})

    assert [each["status"] for each in http.listed(live, "threads")] == ["running", "idle", "running"]
    assert http.post(f"/v1/sessions/{live.id}/threads/{hit.id}/archive").json()["status"] == "terminated"
    assert http.submit(live, INTERRUPT | {"session_thread_id": hit.id}).status_code == 400
    assert http.submit(live, INTERRUPT | {"session_thread_id": "sthr_other"}).status_code == 404


@pytest.mark.parametrize(
    ("obeys", "results", "status"), [(True, ["stopped"], "idle"), (False, [], "running")]
)
def test_the_agent_obeys_or_ignores_a_request_to_stop(simulator, http, obeys, results, status):
    live = simulator.add(with_open_run(), obeys_stop=obeys, pickup_delay=0)

    http.tell(live, "Please stop every run.")
    live.wait_until_played()

    assert [each["result"]["type"] for each in of_type(live, "workflow_run.status_ended")] == results
    assert live.session["status"] == status


def test_a_story_holds_at_its_budget_until_that_is_raised(simulator, http):
    story = with_open_run(budget_usd=5)
    story.hold_at_budget()
    story.open_runs[0].end()
    story.end_turn()
    live = simulator.add(story)

    assert http.tell(live).status_code == 400
    assert http.submit(live, INTERRUPT).status_code == 200
    assert http.set_budget(live, "500").json()["error"]["details"] == {"error_code": "budget_not_raised"}
    assert last_stop(live) == {"type": "budget_reached"}

    http.set_budget(live, "750")
    assert last_stop(live) == {"type": "end_turn"}
    assert len(of_type(live, "session.updated")) == 1
    assert of_type(live, "session.usage")[-1]["budget"]["max_list_cost"]["amount"] == "750"

    assert http.set_budget(live, None).json()["budget"] is None
    assert http.set_budget(live, "900").json()["error"]["details"] == {"error_code": "budget_create_only"}


def test_an_archive_shows_only_in_the_object_and_the_list(simulator, http):
    live = simulator.add(with_open_run())
    archive = f"/v1/sessions/{live.id}/archive"
    assert http.post(archive).status_code == 400
    assert http.delete(f"/v1/sessions/{live.id}").status_code == 400
    http.submit(live, INTERRUPT)

    with http.listen(live) as stream:
        assert http.post(archive).json()["status"] == "terminated"
        assert live.events[-1]["result"] == {"type": "stopped"}
        assert http.tell(live).status_code == 400
        http.delete(f"/v1/sessions/{live.id}")
        assert [each["type"] for each in http.frames(stream)] == ["session.deleted"]


def test_a_recording_plays_to_its_end_whatever_is_sent(simulator, http):
    story = started()
    story.queue("More.")
    story.pick_up()
    story.end_turn()
    live = simulator.add(Story.from_records(story.records()), played=5)
    assert "processed_at" not in live.events[-1]

    http.submit(live, INTERRUPT)
    live.play()

    played = [each["id"] for each in live.events if each["type"] != "user.interrupt"]
    assert played == [each["id"] for each in story.events if "processed_at" in each]


def test_a_result_needs_whole_blocks_and_may_bring_a_system_message(simulator, http):
    story = started()
    result = {"type": "user.custom_tool_result", "custom_tool_use_id": story.custom_tool("lookup")}
    story.custom_tool("lookup")
    story.block()
    live = simulator.add(story)

    assert http.submit(live, result | {"content": [SEARCH_RESULT | {"citations": None}]}).status_code == 400
    assert http.submit(live, result | {"content": [SEARCH_RESULT]}, SYSTEM).status_code == 200


def test_each_event_of_a_send_meets_the_state_that_the_earlier_ones_leave(simulator, http):
    story = started()
    child = story.delegate()
    story.end_turn()
    child.ask()
    child.block()
    live = simulator.add(story)

    assert http.submit(live, INTERRUPT, OUTCOME, OUTCOME).status_code == 400
    assert http.submit(live, INTERRUPT | {"session_thread_id": child.id}, MESSAGE).status_code == 200


def test_a_result_for_a_call_that_the_server_denied_has_no_effect(simulator, http):
    story = started()
    call = story.event("agent.custom_tool_use", name="pay", input={}, evaluated_permission="deny")

    assert http.give_result(simulator.add(story), call).json() == {"data": []}


def test_the_reply_to_an_answer_names_the_child_that_gets_it(simulator, http):
    story = started()
    child = story.delegate()
    call = child.ask()

    assert http.confirm(simulator.add(story), call).json()["data"][0]["session_thread_id"] == child.id


def test_an_interrupt_aimed_at_the_primary_spares_children_and_runs(simulator, http):
    story = started()
    story.delegate()
    story.start_run()
    live = simulator.add(story)

    http.submit(live, INTERRUPT | {"session_thread_id": story.primary_id})

    assert [each["status"] for each in http.listed(live, "threads")] == ["idle", "running"]
    assert not of_type(live, "workflow_run.status_idle")


def test_the_object_follows_an_outcome_through_its_rounds(simulator, http):
    story = Story()
    story.define_outcome("A plan")
    live = simulator.add(story)
    assert http.session(live)["outcome_evaluations"][0]["result"] == "running"

    with live.script() as more:
        more.grade("needs_revision", "No dates.")
    assert http.session(live)["outcome_evaluations"][0]["explanation"] == "No dates."


@pytest.mark.parametrize(
    "last", [{"type": "session.deleted", "id": "sevt_last"}, {"type": "donewatch.deleted"}]
)
def test_a_recorded_deletion_deletes_the_session(simulator, http, last):
    live = simulator.add(Story.from_records([*started().events, last]), played=4)

    with http.listen(live) as stream:
        live.play()
        assert [each["type"] for each in http.frames(stream, 1)] == ["session.deleted"]
    assert http.page(live).status_code == 404
