"""What can overrule the table: silence, the session object and an anchor."""

import pytest
from rules.judging import GRACE, STALL, begun, finished, judge, says, standing, wrap_up

import donewatch


def test_an_idle_and_silent_session_that_is_not_over_has_stalled():
    story = begun()
    story.start_run().pause()
    wrap_up(story)
    assert judge(story, story.session, later=STALL - 1).state == "working"
    assert standing(story, story.session, later=STALL + 1) == ("stalled", "run_paused")
    assert judge(story, story.session, later=11, stall_timeout="10s").state == "stalled"


@pytest.mark.parametrize("status", ["running", "rescheduling"])
def test_a_session_that_says_it_runs_never_stalls(status):
    story = begun()
    assert judge(story, says(story, status), later=86400).state == "working"


def test_a_status_that_we_do_not_know_is_reported_and_cannot_hang_a_wait():
    story = begun()
    verdict = judge(story, says(story, "suspended"), later=STALL + 1)
    assert (verdict.state, verdict.unknown) == ("stalled", ["session.status=suspended"])


@pytest.mark.parametrize("status", ["running", "idle"])
def test_silence_at_the_cap_is_the_budget(status):
    story = begun(budget_usd=5)
    story.spend(5)
    assert judge(story, says(story, status), later=STALL - 1).state == "working"
    assert judge(story, says(story, status), later=STALL + 1).state == "budget_reached"


def test_a_wait_for_a_person_never_stalls():
    story = begun()
    story.ask()
    story.block()
    assert judge(story, story.session, later=86400).state == "blocked"


@pytest.mark.parametrize("end", [wrap_up, lambda story: story.fail(), lambda story: story.interrupt()])
def test_the_work_is_not_over_while_the_object_says_running(end):
    story = begun()
    end(story)
    assert standing(story, says(story, "running")) == ("working", "session_running")


def test_an_idle_event_outdates_the_object_read_before_it():
    story, tracker = begun(), donewatch.Tracker()
    for record in (*story.events, story.session):
        tracker.feed(record)
    wrap_up(story)
    for event in story.events:
        tracker.feed(event)
    assert tracker.verdict().state == "done"


def test_the_grace_can_be_set_and_counts_from_the_newest_event():
    story = begun()
    story.delegate().finish()
    wrap_up(story)
    assert judge(story, later=6, grace=5).state == "done"
    story.wait(50)
    story.event("session.usage", usage={})
    assert judge(story, later=GRACE - 1).state == "working"


def test_the_grace_of_queued_input_counts_from_its_first_sight():
    story = begun()
    story.fail()
    story.wait(3600)
    story.queue("Try again.")
    assert standing(story, story.session, later=GRACE - 1) == ("working", "may_restart")
    assert judge(story, story.session, later=GRACE + 1).state == "failed"


def test_having_seen_input_queued_does_not_lengthen_a_later_grace():
    story, tracker = begun(), donewatch.Tracker()
    story.queue("And this.")
    for event in story.events:
        tracker.feed(event)
    tracker.verdict(story.now.timestamp() + 9999)
    story.pick_up()
    story.end_turn("hibernating")
    for event in story.events:
        tracker.feed(event)
    assert tracker.verdict(story.now.timestamp() + GRACE + 1).state == "failed"


@pytest.mark.parametrize("end", [wrap_up, lambda story: story.fail(), lambda story: story.interrupt()])
def test_no_ending_counts_until_the_anchor_is_picked_up(end):
    story = begun()
    end(story)
    assert standing(story, after="sevt_next", later=9999) == ("working", "input_queued")


def test_the_turn_that_reads_the_anchor_counts():
    story = finished()
    message = story.queue("Again.")
    story.pick_up()
    assert judge(story, after=message).state == "working"
    wrap_up(story)
    assert judge(story, after=message).state == "done"


def test_a_session_that_ends_before_it_reads_the_anchor_is_terminated():
    story = finished()
    story.terminate()
    assert judge(story, after="sevt_next").state == "terminated"
