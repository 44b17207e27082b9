"""Events as they really come: in any form, at odd stamps, unknown or unreadable."""

import json

import pytest
from anthropic.types.beta.sessions import BetaManagedAgentsSessionEvent
from pydantic import TypeAdapter
from rules.judging import begun, finished, judge, says, standing, wrap_up

import donewatch
from donewatch.errors import UsageError
from donewatch.events import shapes
from donewatch.events.catalogue import MODELS, Event, UnreadableEvent, parse_event

HALF_AN_EMOJI = "cut \ud83d"


def in_order(records):
    tracker = donewatch.Tracker("sesn_1")
    for record in records:
        tracker.feed(record)
    return tracker.verdict()


def test_json_text_and_sdk_objects_are_read_like_dicts():
    story = begun(budget_usd=5)
    story.confirm(story.ask(), "deny")
    story.delegate().report()
    story.start_run("Audit").end()
    wrap_up(story)
    as_sdk = TypeAdapter(BetaManagedAgentsSessionEvent).validate_python
    assert judge(story).state == "done"
    for form in (json.dumps, as_sdk, lambda event: as_sdk(event).model_dump_json()):
        assert in_order(map(form, story.events)) == judge(story)


@pytest.mark.parametrize("event", ["{not json", "[]", 7, None])
def test_what_is_no_event_is_wrong_usage(event):
    with pytest.raises(UsageError):
        donewatch.Tracker().feed(event)


def test_stamps_are_compared_as_times_and_not_as_text():
    story = begun()
    story.say("Done.")
    story.event(
        "session.status_idle", stop_reason={"type": "end_turn"}, processed_at="2027-01-04T10:00:07.410Z"
    )
    events = [*story.events, {"id": "r", "type": "session.status_running"}]
    events[-1]["processed_at"] = "2027-01-04T10:00:07.410001999Z"
    assert judge(story, events=events).state == "working"


def test_equal_stamps_keep_the_order_of_the_list():
    *turn, idle = finished().events
    running = {"id": "r", "type": "session.status_running", "processed_at": idle["processed_at"]}
    assert in_order([*turn, running, idle, running]).state == "done"
    assert in_order([*turn, idle, running, idle]).state == "working"


def test_an_ids_latest_stamp_wins():
    story = begun()
    story.event("user.message", id="sevt_moved")
    wrap_up(story)
    story.event("user.message", id="sevt_moved")
    assert (judge(story).state, judge(story).events) == ("working", len(story.events) - 1)


def test_a_preview_is_not_an_event_and_does_not_hide_one():
    story = finished()
    message = next(event for event in story.events if event["type"] == "agent.message")
    preview = {"type": "event_start", "event": {"type": "agent.message", "id": message["id"]}}
    assert judge(story, events=[preview, *story.events]) == judge(story)


def test_unknown_types_fields_and_values_are_reported_apart_from_warnings():
    story = begun()
    story.event("agent.daydream")
    story.event("agent.thinking", mood="calm")
    story.event("span.model_request_end", ignored=None)
    story.event("user.tool_confirmation", tool_use_id="sevt_x", result="maybe")
    wrap_up(story)
    verdict = judge(story, strict=True)
    assert (verdict.state, verdict.warnings, verdict.events) == ("done", [], len(story.events))
    assert verdict.unknown == ["agent.daydream", "agent.thinking.mood", "user.tool_confirmation.result=maybe"]


def test_an_unknown_event_that_an_idle_lists_is_a_waiting_call():
    story = begun()
    question = story.event("agent.question")
    story.event("session.status_idle", stop_reason={"type": "requires_action", "event_ids": [question]})
    assert judge(story).state == "blocked"


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("session.status_idle", {"stop_reason": "end_turn"}),
        ("session.thread_status_running", {}),
        ("session.error", {"error": "oops"}),
        ("agent.custom_tool_use", {"name": 7}),
        ("workflow_run.created", {"name": "No id"}),
        ("span.outcome_evaluation_end", {"outcome_id": "outc_1"}),
        ("session.status_running", {"processed_at": "yesterday"}),
        ("user.message", {"processed_at": "2027-01-04T10:00:00"}),
    ],
)
def test_an_unreadable_event_that_could_matter_is_never_done_nor_unknown(kind, fields):
    story = finished()
    broken = {"id": "sevt_broken", "type": kind, "processed_at": "2027-01-04T10:00:00Z"} | fields
    verdict = judge(story, events=[*story.events, broken])
    assert (verdict.state, verdict.reason, verdict.exit_code) == ("undetermined", "unreadable_event", 8)
    assert (verdict.last_known_state, verdict.unknown) == ("working", [])
    assert "sevt_broken" in verdict.summary


def test_an_unreadable_event_does_not_end_the_wait_on_a_running_session():
    story = begun()
    story.event("session.status_idle", stop_reason=None)
    assert standing(story, says(story, "running")) == ("working", "turn")


def test_an_unreadable_event_that_can_no_longer_matter_is_passed_over():
    story = begun()
    story.event("session.error", error="oops")
    wrap_up(story)
    story.user()
    story.event("session.status_idle", stop_reason=None)
    wrap_up(story)
    assert judge(story).state == "done"


def test_a_readable_copy_mends_an_unreadable_one():
    story = finished()
    assert judge(story, events=[story.events[-1] | {"stop_reason": None}, *story.events]) == judge(story)


def test_half_an_emoji_breaks_nothing():
    story = begun()
    story.tool(HALF_AN_EMOJI, {HALF_AN_EMOJI: 1}, HALF_AN_EMOJI)
    story.error(message=HALF_AN_EMOJI)
    story.delegate(name=HALF_AN_EMOJI).report(HALF_AN_EMOJI)
    story.start_run(HALF_AN_EMOJI, [HALF_AN_EMOJI]).end()
    wrap_up(story, HALF_AN_EMOJI)
    verdict = judge(story, events=[json.dumps(event) for event in story.events])
    assert (verdict.state, verdict.final_message) == ("done", HALF_AN_EMOJI)
    assert not any(isinstance(parse_event(event), UnreadableEvent) for event in story.events)


def test_the_catalogue_tells_unknown_from_unreadable_and_keeps_both():
    unknown = parse_event({"type": "agent.daydream", "mood": "calm"})
    unreadable = parse_event({"type": "session.status_idle", "stop_reason": 7})
    assert (type(unknown), unknown.mood) == (Event, "calm")
    assert (type(unreadable), unreadable.stop_reason) == (UnreadableEvent, 7)


def test_the_catalogue_and_the_shapes_agree_on_types_and_fields():
    modelled = {kind: set(model.model_fields) for kind, model in MODELS.items()}
    assert modelled == {kind: shapes.fields_of(kind) for kind in shapes.EVENT_TYPES}
