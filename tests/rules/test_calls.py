"""Which calls wait on a client, and every way that a wait ends."""

import pytest
from rules.judging import CLOUD, SELF_HOSTED, begun, judge, standing, warnings


def waiting(story, *notes):
    kinds = ("confirmation", "tool_result", "worker", "elicitation")
    return [(each.kind, each.id) for each in judge(story, *notes).blockers if each.kind in kinds]


def call(story, permission, kind="agent.tool_use", name="bash"):
    return story.event(kind, name=name, input={}, evaluated_permission=permission)


def idle_on(story, *ids):
    story.event("session.status_idle", stop_reason={"type": "requires_action", "event_ids": list(ids)})


@pytest.mark.parametrize(
    ("kind", "name", "permission", "environment", "awaited"),
    [
        ("agent.tool_use", "bash", "ask", CLOUD, "confirmation"),
        ("agent.mcp_tool_use", "read", "ask", CLOUD, "confirmation"),
        ("agent.custom_tool_use", "lookup", "ask", CLOUD, "confirmation"),
        ("agent.tool_use", "bash", "brand_new", CLOUD, "confirmation"),
        ("agent.custom_tool_use", "lookup", "allow", CLOUD, "tool_result"),
        ("agent.tool_use", "bash", "allow", SELF_HOSTED, "worker"),
        ("agent.tool_use", "bash", "allow", CLOUD, None),
        ("agent.tool_use", "web_fetch", "allow", SELF_HOSTED, None),
        ("agent.mcp_tool_use", "read", "allow", SELF_HOSTED, None),
        ("agent.custom_tool_use", "lookup", "deny", CLOUD, None),
        ("agent.custom_tool_use", "lookup", None, CLOUD, None),
    ],
)
def test_a_call_says_what_it_waits_for(kind, name, permission, environment, awaited):
    story = begun()
    call_id = call(story, permission, kind, name)
    assert waiting(story, environment) == ([(awaited, call_id)] if awaited else [])


@pytest.mark.parametrize(
    ("kind", "permission", "awaited"),
    [("agent.custom_tool_use", None, "tool_result"), ("agent.tool_use", "allow", "worker")],
)
def test_a_doubtful_call_waits_once_an_idle_lists_it(kind, permission, awaited):
    story = begun()
    call_id = call(story, permission, kind)
    assert waiting(story) == []
    idle_on(story, call_id)
    assert waiting(story) == [(awaited, call_id)]


@pytest.mark.parametrize(
    ("kind", "answer", "field"),
    [
        ("agent.custom_tool_use", "user.custom_tool_result", "custom_tool_use_id"),
        ("agent.tool_use", "user.tool_result", "tool_use_id"),
        ("agent.tool_use", "agent.tool_result", "tool_use_id"),
        ("agent.mcp_tool_use", "agent.mcp_tool_result", "mcp_tool_use_id"),
        ("agent.mcp_elicitation", "user.mcp_elicitation_response", "mcp_elicitation_id"),
    ],
)
def test_a_result_from_anyone_ends_the_wait_even_if_the_call_is_listed_again(kind, answer, field):
    story = begun()
    call_id = call(story, "allow", kind)
    idle_on(story, call_id)
    assert judge(story).state == "blocked"
    story.event(answer, **{field: call_id})
    idle_on(story, call_id)
    assert standing(story) == ("working", "turn")


def test_a_queued_answer_counts_and_leaves_the_earlier_call_waiting():
    story = begun()
    first, second = story.custom_tool("one"), story.custom_tool("two")
    story.block()
    story.event("user.custom_tool_result", custom_tool_use_id=second, processed_at=None)
    idle_on(story, first, second)
    assert waiting(story) == [("tool_result", first)]


@pytest.mark.parametrize(("decision", "still_waits"), [("allow", True), ("deny", False)])
def test_a_denial_closes_the_call_and_an_approval_only_its_first_step(decision, still_waits):
    story = begun()
    call_id = story.custom_tool("lookup", ask=True)
    story.event("user.tool_confirmation", tool_use_id=call_id, result=decision)
    assert waiting(story) == [("tool_result", call_id)] * still_waits


def test_an_approved_call_goes_on_to_the_worker_if_there_is_one():
    story = begun()
    call_id = story.ask()
    story.event("user.tool_confirmation", tool_use_id=call_id, result="allow")
    assert waiting(story, SELF_HOSTED) == [("worker", call_id)]
    assert waiting(story, CLOUD) == []


def test_the_first_confirmation_counts():
    story = begun()
    call_id = story.custom_tool("lookup", ask=True)
    for decision in ("allow", "deny"):
        story.event("user.tool_confirmation", tool_use_id=call_id, result=decision)
    assert (waiting(story), warnings(story)) == ([("tool_result", call_id)], [])


def test_a_confirmations_latest_stamp_starts_the_next_wait():
    story = begun()
    confirmation = {"id": "sevt_c", "tool_use_id": story.custom_tool("lookup", ask=True), "result": "allow"}
    story.event("user.tool_confirmation", **confirmation)
    story.wait(30)
    story.event("user.tool_confirmation", **confirmation)
    assert judge(story).summary == "lookup waits for its result (0s)"


def test_an_interrupt_closes_the_calls_of_a_subagent_but_not_those_of_a_run():
    story = begun()
    story.delegate().ask()
    in_run = story.start_run().thread().ask()
    story.event("user.interrupt")
    assert waiting(story) == [("confirmation", in_run)]


def test_an_interrupt_aimed_at_a_child_closes_only_its_calls():
    story = begun()
    child = story.delegate()
    child.ask()
    other = story.delegate().ask()
    story.event("user.interrupt", session_thread_id=child.id)
    assert waiting(story) == [("confirmation", other)]


def test_a_childs_call_is_closed_by_its_next_idle_that_leaves_it_out():
    story = begun()
    child = story.delegate()
    first, second = child.custom_tool("one"), child.custom_tool("two")
    child.idle("requires_action")
    assert waiting(story) == [("tool_result", first), ("tool_result", second)]
    child.result(first, cross_post=False)
    assert waiting(story) == [("tool_result", second)]


def test_a_childs_call_is_closed_by_an_answer_on_its_own_list():
    story = begun()
    child = story.delegate()
    child.result(child.custom_tool("lookup"), cross_post=False)
    own_list = {"type": "donewatch.thread_events", "thread_id": child.id, "events": child.events}
    assert (judge(story).state, judge(story, own_list).state) == ("blocked", "working")


def test_a_call_ends_with_its_thread():
    story = begun()
    thread = story.start_run().thread()
    thread.ask()
    thread.terminate()
    assert waiting(story) == []


@pytest.mark.parametrize(
    ("reason", "still_waits"),
    [("end_turn", False), ("refusal", False), ("budget_reached", False), ("retries_exhausted", True)],
)
def test_an_idle_for_another_reason_closes_calls_unless_retries_ran_out(reason, still_waits):
    story = begun()
    call_id = story.ask()
    story.idle(reason)
    assert waiting(story) == [("confirmation", call_id)] * still_waits


def test_a_call_ends_with_the_session():
    story = begun()
    story.ask()
    story.terminate()
    assert (judge(story).state, waiting(story)) == ("terminated", [])


@pytest.mark.parametrize(("names_primary", "state"), [(True, "blocked"), (False, "working")])
def test_an_interrupt_that_names_the_primary_closes_no_call_of_a_child(names_primary, state):
    story = begun()
    story.delegate().ask()
    story.event("user.interrupt", session_thread_id=story.primary_id if names_primary else None)
    assert judge(story).state == state
