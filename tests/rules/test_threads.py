"""Interrupts and their targets, the primary, children and consultations."""

import pytest
from rules.judging import GRACE, STALL, begun, finished, judge, says, standing, warnings, wrap_up

from donewatch.testing import Story


def test_an_interrupted_child_neither_interrupts_the_session_nor_owes_a_report():
    story = begun()
    story.interrupt(story.delegate())
    wrap_up(story)
    assert (judge(story).state, warnings(story)) == ("done", [])


def test_an_interrupt_aimed_at_an_advisor_drops_only_the_advice():
    story = begun()
    story.interrupt(story.consult())
    wrap_up(story)
    assert (judge(story).state, warnings(story)) == ("done", ["advice_missing"])


def test_an_interrupt_aimed_at_the_primary_is_session_wide():
    story = begun()
    story.event("user.interrupt", session_thread_id=story.primary_id)
    story.end_turn()
    assert judge(story).state == "interrupted"


@pytest.mark.parametrize(("end", "state"), [(wrap_up, "done"), (Story.fail, "failed")])
def test_an_interrupt_after_the_end_changes_nothing(end, state):
    story = begun()
    end(story)
    story.interrupt()
    assert judge(story, story.session).state == state


@pytest.mark.parametrize("is_aimed", [False, True])
def test_an_interrupt_after_the_end_does_not_excuse_a_missing_report(is_aimed):
    story = begun()
    child = story.delegate()
    child.finish()
    wrap_up(story)
    story.wait(2 * GRACE)
    story.interrupt(child if is_aimed else None)
    assert standing(story, later=2 * GRACE, strict=True) == ("failed", "thread_failed")


def test_a_turn_whose_call_the_interrupt_closed_was_unfinished():
    story = begun()
    story.say("I need approval.")
    story.ask()
    story.block()
    story.wait(3600)
    story.interrupt()
    assert judge(story).state == "interrupted"


def test_interrupts_with_empty_ids_are_told_apart():
    story = finished()
    story.event("user.interrupt", id="")
    story.user()
    story.event("user.interrupt", id="")
    story.end_turn()
    assert judge(story).state == "interrupted"
    assert judge(story).events == len(story.events)


def test_in_a_file_that_begins_in_mid_turn_a_child_is_not_taken_for_the_primary():
    story = begun()
    child = story.delegate()
    wrap_up(story)
    start = len(story.events)
    child.report()
    story.event("user.interrupt", session_thread_id=story.primary_id)
    story.end_turn()
    assert story.events[start]["session_thread_id"] == child.id
    assert judge(story, events=story.events[start:]).state == "interrupted"


def test_a_primary_that_never_idled_is_no_working_child():
    story = begun()
    story.fail()
    assert (judge(story).state, judge(story).blockers) == ("failed", [])


@pytest.mark.parametrize("stop", ["finish", "terminate", "fail"])
def test_a_child_stops_by_its_idle_its_termination_or_a_notice_of_failure(stop):
    story = begun()
    getattr(story.delegate(), stop)()
    wrap_up(story)
    assert judge(story, later=GRACE + 1).state == "done"


def test_a_child_stops_with_its_run():
    story = begun()
    run = story.start_run()
    run.thread()
    story.event("workflow_run.status_ended", workflow_run_id=run.id, result={"type": "completed"})
    wrap_up(story)
    assert judge(story).state == "done"


@pytest.mark.parametrize("as_note", [True, False])
def test_a_child_stops_when_the_thread_list_says_so(as_note):
    story = begun()
    story.delegate().fail(silently=True)
    wrap_up(story)
    listed = [{"type": "donewatch.threads", "threads": story.threads}] if as_note else story.threads
    assert standing(story, says(story, "idle"), later=STALL + 1) == ("stalled", "thread")
    assert judge(story, *listed, later=GRACE + 1).state == "done"
    assert warnings(story, *listed, later=GRACE + 1) == ["thread_failed"]


def test_a_report_that_quotes_another_childs_failure_is_no_failure():
    story = begun()
    story.delegate().report("[child sthr_other failed: so its log says]")
    wrap_up(story)
    assert (judge(story).state, warnings(story)) == ("done", [])


def test_the_newest_status_wins_even_after_a_termination():
    story = begun()
    child = story.delegate()
    child.report()
    child.terminate()
    wrap_up(story)
    story.event("session.thread_status_running", session_thread_id=child.id)
    assert standing(story, later=9999) == ("working", "thread")


@pytest.mark.parametrize("advice", ["Take care.", None], ids=["text", "redacted"])
def test_advice_can_come_after_its_thread_has_ended(advice):
    story = begun()
    advisor = story.consult()
    advisor.finish()
    assert warnings(story) == []
    advisor.report(advice)
    wrap_up(story)
    assert (judge(story).state, warnings(story)) == ("done", [])


def test_an_ended_consultation_never_holds_up_done():
    story = begun()
    advisor = story.consult()
    advisor.finish()
    wrap_up(story)
    assert (judge(story).state, warnings(story)) == ("done", ["advice_missing"])
    advisor.report(read=False)
    assert (judge(story).state, warnings(story)) == ("done", [])


def test_the_notice_of_an_advisors_failure_is_not_advice():
    story = begun()
    advisor = story.consult()
    advisor.report(f"[child {advisor.id} failed: overloaded]", idle=False)
    story.say("Done.")
    story.idle()
    assert (judge(story).state, warnings(story)) == ("done", ["advice_missing"])
