"""Which work a verdict is about, which runs are made good, and what is only a warning."""

import pytest
from rules.judging import GRACE, begun, finished, judge, standing, warnings, wrap_up

import donewatch
from donewatch.testing import Story


@pytest.mark.parametrize(
    ("result", "next_name", "state"),
    [
        ("stopped", "Summary", "done"),
        ("error", "Review", "done"),
        ("error", "Summary", "failed"),
        ("brand_new", "Review", "done"),
        ("brand_new", "Summary", "failed"),
    ],
)
def test_a_later_run_makes_good_a_stop_but_only_a_namesake_an_error(result, next_name, state):
    story = begun()
    story.start_run("Review").end(result)
    story.start_run(next_name).end()
    wrap_up(story)
    assert judge(story).state == state


@pytest.mark.parametrize("result", ["error", "stopped"])
def test_an_earlier_run_makes_nothing_good(result):
    story = begun()
    story.start_run("Review").end()
    story.start_run("Review").end(result)
    wrap_up(story)
    assert judge(story).state == "failed"


@pytest.mark.parametrize(("result", "state"), [("error", "failed"), ("stopped", "done")])
def test_a_run_already_under_way_can_replace_a_stopped_one_but_is_no_retry(result, state):
    story = begun()
    first, second = story.start_run("Review"), story.start_run("Review")
    first.end(result)
    second.end()
    wrap_up(story)
    assert judge(story).state == state


@pytest.mark.parametrize("end", [wrap_up, Story.fail, Story.interrupt])
def test_a_new_task_forgets_the_failures_and_warnings_of_the_last(end):
    story = begun()
    story.start_run().end("error")
    story.delegate().fail()
    story.consult().finish()
    story.tool(denied=True)
    story.error()
    end(story)
    story.turn("Next.", "The second answer.")
    verdict = judge(story)
    assert (verdict.state, verdict.warnings, verdict.final_message) == ("done", [], "The second answer.")


def test_input_in_mid_task_forgets_nothing():
    story = begun()
    story.start_run().end("error")
    story.say("The run broke.")
    story.turn("How is it going?")
    assert standing(story) == ("failed", "run_error")


def test_a_new_task_has_neither_the_old_idle_nor_the_old_message():
    story = finished()
    story.user("Next.")
    assert judge(story, later=9999).state == "working"
    story.fail()
    assert (judge(story).state, judge(story).final_message) == ("failed", None)


def test_start_up_errors_before_the_input_belong_to_the_new_task():
    story = finished()
    story.event("session.status_running")
    story.error("repository_clone_error")
    story.wait(63)
    story.turn()
    assert warnings(story) == ["session_error"]


def test_a_run_belongs_to_the_task_in_which_it_ends():
    story = begun()
    run = story.start_run()
    story.interrupt()
    story.user("Go on.")
    run.end("error")
    wrap_up(story)
    assert standing(story) == ("failed", "run_error")


def test_an_outcome_belongs_to_the_task_in_which_it_ends_and_to_no_later_one():
    story = Story()
    story.define_outcome("A report.")
    story.fail()
    story.user("Go on.")
    story.grade("failed")
    wrap_up(story)
    assert standing(story) == ("failed", "outcome")
    story.turn()
    assert judge(story).state == "done"


def fail_a_runs_thread(story):
    run = story.start_run()
    run.thread().fail()
    run.end()


def retry_a_run(story, result):
    story.start_run().end(result)
    story.start_run().end()


TROUBLES = {
    "a subagent fails": ("thread_failed", lambda story: story.delegate().fail()),
    "a subagent never reports": ("thread_failed", lambda story: story.delegate().finish()),
    "a thread fails in a completed run": ("thread_failed", fail_a_runs_thread),
    "a failed run is made good": ("run_error", lambda story: retry_a_run(story, "error")),
    "a run is refused": (
        "run_error",
        lambda story: story.event("workflow_run.error", error={"type": "max_workflow_runs_error"}),
    ),
    "a stopped run is made good": ("run_stopped", lambda story: retry_a_run(story, "stopped")),
    "an error is retried": ("session_error", lambda story: (story.error(), story.error())),
    "a lost turn is recovered": ("session_error", lambda story: story.error(retry="exhausted")),
    "the server denies a call": ("tool_denied", lambda story: story.tool(denied=True)),
    "a client denies a call": ("tool_denied", lambda story: story.confirm(story.ask(), "deny")),
    "a consultation fails": ("advice_missing", lambda story: story.consult().fail()),
}


@pytest.mark.parametrize(("kind", "trouble"), TROUBLES.values(), ids=TROUBLES)
def test_trouble_is_a_warning_unless_the_user_makes_it_a_failure(kind, trouble):
    story = begun()
    trouble(story)
    wrap_up(story)
    story.wait(GRACE + 1)
    assert (judge(story).state, warnings(story)) == ("done", [kind])
    assert standing(story, strict=True) == standing(story, fail_on=[kind]) == ("failed", kind)
    assert judge(story, fail_on="no_output").state == "done"


def test_warnings_are_listed_while_the_work_goes_on_but_do_not_end_it():
    story = begun()
    story.delegate().fail()
    assert (judge(story, strict=True).state, warnings(story)) == ("working", ["thread_failed"])


def test_work_with_no_message_is_a_warning_once_it_is_over():
    story = finished()
    story.user()
    story.tool()
    assert warnings(story) == []
    story.end_turn()
    assert (judge(story).state, warnings(story)) == ("done", ["no_output"])


def test_a_runs_thread_with_no_idle_at_the_runs_end_has_not_failed():
    story = begun()
    run = story.start_run()
    run.thread()
    run.end()
    wrap_up(story)
    assert (judge(story).state, warnings(story)) == ("done", [])


def test_a_recordings_own_settings_do_not_replace_the_trackers():
    story, tracker = begun(), donewatch.Tracker(strict=True)
    story.tool(denied=True)
    wrap_up(story)
    for record in story.records():
        tracker.feed(record)
    assert tracker.verdict().state == "failed"
