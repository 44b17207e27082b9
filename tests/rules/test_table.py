"""The twelve rules, in their order."""

import pytest
from rules.judging import GRACE, begun, finished, judge, says, standing, wrap_up

from donewatch.testing import Story


def archived(story):
    return says(story, "terminated", archived_at=story.now.isoformat())


def deleted(story):
    return {"type": "session.deleted", "id": "sevt_gone", "processed_at": story.now.isoformat()}


def terminated(story):
    return deleted(story) | {"type": "session.status_terminated"}


ENDINGS = pytest.mark.parametrize("ending", [archived, deleted, terminated])


class TestTheSessionHasEnded:
    @ENDINGS
    def test_unfinished_work_is_terminated(self, ending):
        story = begun()
        story.ask()
        story.block()
        story.wait(1)
        assert standing(story, ending(story)) == ("terminated", ending.__name__)
        assert judge(story, ending(story)).blockers == []

    @ENDINGS
    def test_finished_work_stays_done(self, ending):
        story = finished()
        story.wait(1)
        assert standing(story, ending(story)) == ("done", "end_turn")

    @ENDINGS
    def test_failed_work_stays_failed(self, ending):
        story = begun()
        story.fail()
        story.wait(1)
        assert standing(story, ending(story)) == ("failed", "retries_exhausted")

    @pytest.mark.parametrize(("seconds", "state"), [(1, "done"), (10, "terminated")])
    def test_a_session_that_said_it_ran_long_after_its_idle_is_not_done_by_deletion(self, seconds, state):
        story = finished()
        running = says(story, "running")
        story.wait(seconds)
        assert judge(story, running, deleted(story)).state == state

    def test_a_terminal_error_is_named_as_the_cause(self):
        story = begun()
        story.terminate("unknown_error", "A broken image.")
        story.terminate()
        verdict = judge(story)
        assert (verdict.state, verdict.warnings) == ("terminated", [])
        assert "A broken image." in verdict.summary

    def test_an_end_within_the_grace_is_not_done_however_late_we_look(self):
        story = begun()
        story.delegate().finish()
        wrap_up(story)
        story.wait(1)
        assert judge(story, archived(story), later=9999).state == "terminated"

    @pytest.mark.parametrize(("is_paused", "state"), [(True, "failed"), (False, "terminated")])
    def test_the_runs_that_an_archive_stops_do_not_change_the_verdict(self, is_paused, state):
        story = begun()
        run = story.start_run()
        if is_paused:
            run.pause()
        story.fail()
        story.wait(2 * GRACE)
        session = archived(story)
        assert judge(story, session).state == state
        run.end("stopped")
        assert judge(story, session).state == state


class TestACallWaits:
    def test_a_confirmation_blocks_before_any_idle(self):
        story = begun()
        story.ask()
        assert standing(story) == ("blocked", "confirmation")

    def test_a_call_on_a_runs_thread_blocks_while_the_session_runs(self):
        story = begun()
        story.start_run().thread().custom_tool("lookup")
        assert standing(story, says(story, "running")) == ("blocked", "tool_result")

    def test_an_id_that_an_idle_lists_blocks_though_we_never_saw_the_call(self):
        story = begun()
        story.event("session.status_idle", stop_reason={"type": "requires_action", "event_ids": ["sevt_x"]})
        assert [blocker.id for blocker in judge(story).blockers] == ["sevt_x"]
        assert judge(story).state == "blocked"

    def test_an_idle_that_requires_action_but_lists_nothing_blocks(self):
        story = begun()
        story.idle("requires_action")
        assert judge(story, later=9999).state == "blocked"


class TestNothingHasBegun:
    def test_a_new_session_has_not_started_and_never_stalls(self):
        story = Story()
        story.event("session.updated", title="Renamed")
        assert standing(story, story.session, later=9999) == ("not_started", "no_input")

    def test_queued_input_is_a_start(self):
        story = Story()
        story.queue("Begin.")
        assert judge(story).state == "working"

    def test_an_object_that_says_running_is_a_start(self):
        story = Story()
        assert judge(story, says(story, "running")).state == "working"


class TestAnInterrupt:
    def test_its_end_turn_is_not_done(self):
        story = begun()
        story.say("Half way.")
        story.interrupt()
        assert standing(story) == ("interrupted", "interrupt")

    def test_it_takes_an_idle_by_event_or_by_object(self):
        story = begun()
        story.start_run()
        story.interrupt(pause_runs=False)
        assert standing(story) == ("working", "interrupting")
        assert standing(story, says(story, "idle")) == ("interrupted", "interrupt")
        assert "1 run still open" in judge(story, says(story, "idle")).summary

    def test_queued_input_gets_the_grace_to_restart_the_work(self):
        story = begun()
        story.queue("And this.")
        story.interrupt()
        assert standing(story, later=GRACE - 1) == ("working", "input_queued")
        assert judge(story, later=GRACE + 1).state == "interrupted"

    def test_a_session_that_runs_again_is_working_before_its_input_shows(self):
        story = begun()
        story.interrupt()
        story.event("session.status_running")
        assert judge(story).state == "working"

    def test_a_turn_that_no_input_asked_for_does_not_lift_it(self):
        story = begun()
        story.interrupt()
        wrap_up(story)
        assert judge(story).state == "interrupted"

    def test_the_next_input_lifts_it(self):
        story = begun()
        story.interrupt()
        story.turn()
        assert judge(story).state == "done"


class TestTheTurnGoesOn:
    def test_a_message_with_no_idle_is_not_the_end(self):
        story = begun()
        story.say("Done.")
        assert standing(story, later=9999) == ("working", "turn")

    @pytest.mark.parametrize("kind", ["session.status_running", "session.status_rescheduled", "user.message"])
    def test_activity_after_the_idle_reopens_it(self, kind):
        story = finished()
        story.event(kind)
        assert standing(story, later=9999) == ("working", "turn")

    def test_an_idle_whose_calls_are_all_answered_is_not_the_end(self):
        story = begun()
        call = story.custom_tool("lookup")
        story.block()
        story.event("user.custom_tool_result", custom_tool_use_id=call)
        assert standing(story, later=9999) == ("working", "turn")


class TestTheBudget:
    @pytest.fixture
    def story(self):
        story = begun(budget_usd=5)
        story.start_run()
        story.reach_budget()
        return story

    def test_a_pause_is_reported_with_the_cost(self, story):
        verdict = judge(story)
        assert (verdict.state, verdict.cost_usd, verdict.budget_usd) == ("budget_reached", "5.00", "5.00")

    @pytest.mark.parametrize(("usd", "shown"), [(9, "9.00"), (None, None)])
    def test_an_update_gets_the_grace_to_restart_the_work(self, story, usd, shown):
        story.raise_budget(usd, restart=False)
        assert standing(story, later=GRACE - 1) == ("working", "budget_updated")
        assert judge(story, later=GRACE + 1).state == "budget_reached"
        assert judge(story).budget_usd == shown

    def test_a_new_title_is_no_budget_update(self, story):
        story.event("session.updated", title="Renamed")
        assert judge(story).state == "budget_reached"

    def test_an_object_that_still_says_running_at_the_cap_does_not_hide_it(self, story):
        assert judge(story, says(story, "running")).state == "budget_reached"

    def test_an_object_that_runs_with_the_budget_removed_is_working(self, story):
        assert judge(story, says(story, "running", budget=None)).state == "working"


class TestOthersWork:
    def test_a_child_outlasts_the_sessions_idle(self):
        story = begun()
        story.delegate()
        wrap_up(story)
        story.idle()
        assert standing(story, later=9999) == ("working", "thread")

    def test_a_run_with_no_thread_outlasts_the_sessions_idle(self):
        story = begun()
        story.start_run()
        wrap_up(story)
        story.idle()
        assert standing(story, later=9999) == ("working", "run")


class TestUnreadNews:
    def test_a_report_that_is_owed_gets_the_grace(self):
        story = begun()
        story.delegate().finish()
        wrap_up(story)
        assert standing(story, later=GRACE - 1) == ("working", "report_due")
        assert judge(story, later=GRACE + 1).state == "done"

    def test_a_report_on_an_earlier_task_does_not_settle_the_newest(self):
        story = begun()
        child = story.delegate()
        child.report()
        child.assign("More.")
        child.finish()
        wrap_up(story)
        assert standing(story) == ("working", "report_due")

    def test_a_subagent_that_stops_after_the_idle_gets_the_grace(self):
        story = begun()
        child = story.delegate()
        child.report(idle=False)
        wrap_up(story)
        story.idle()
        child.idle()
        assert standing(story) == ("working", "report_due")
        assert judge(story, later=GRACE + 1).state == "done"

    def test_an_unread_report_may_yet_mend_a_lost_turn(self):
        story = begun()
        story.delegate().report(read=False)
        story.fail()
        assert standing(story) == ("working", "unread")
        assert judge(story, later=GRACE + 1).state == "failed"


class TestTheTurnWasLost:
    def test_running_out_of_retries_fails_at_once_with_the_cause(self):
        story = begun()
        story.fail("billing_error", "No credit.")
        verdict = judge(story)
        assert (verdict.state, verdict.reason, verdict.warnings) == ("failed", "retries_exhausted", [])
        assert "billing_error: No credit." in verdict.summary

    def test_a_refusal_fails_at_once_with_its_explanation(self):
        story = begun()
        story.end_turn("refusal", explanation="Not allowed.")
        assert standing(story) == ("failed", "refusal")
        assert "Not allowed." in judge(story).summary

    @pytest.mark.parametrize(
        "lose_turn",
        [
            lambda story: (story.start_run().end(), story.say("Read."), story.fail()),
            lambda story: (story.queue("And this."), story.fail()),
            lambda story: story.end_turn("hibernating"),
        ],
        ids=["a run ended", "input is queued", "an unknown reason"],
    )
    def test_the_server_gets_the_grace_where_it_may_restart(self, lose_turn):
        story = begun()
        lose_turn(story)
        assert standing(story, later=GRACE - 1) == ("working", "may_restart")
        assert judge(story, later=GRACE + 1).state == "failed"


class TestLooseEnds:
    def test_an_earlier_turn_ending_does_not_finish_a_queued_message(self):
        story = begun()
        story.queue("And this.")
        wrap_up(story)
        assert standing(story, later=9999) == ("working", "input_queued")
        story.pick_up()
        wrap_up(story)
        assert judge(story).state == "done"

    def test_a_paused_run_is_not_done(self):
        story = begun()
        story.start_run().pause()
        wrap_up(story)
        assert standing(story, later=9999) == ("working", "run_paused")

    @pytest.mark.parametrize("idles_again", [False, True])
    def test_a_runs_end_must_be_read(self, idles_again):
        story = begun()
        run = story.start_run()
        wrap_up(story)
        story.idle()
        run.end()
        if idles_again:
            story.idle()
        assert standing(story, later=9999) == ("working", "unread")

    def test_a_report_that_has_come_must_be_read(self):
        story = begun()
        child = story.delegate()
        wrap_up(story)
        child.report(read=False)
        story.idle()
        assert standing(story, later=9999) == ("working", "unread")

    def test_an_outcome_needs_a_final_result_before_the_idle(self):
        story = Story()
        story.define_outcome("A report.")
        story.grade("needs_revision")
        wrap_up(story)
        assert standing(story, later=9999) == ("working", "outcome")
        story.grade("satisfied")
        assert standing(story, later=9999) == ("working", "outcome")
        story.idle()
        assert judge(story).state == "done"


class TestTheWorkFailed:
    @pytest.mark.parametrize("result", ["failed", "max_iterations_reached", "interrupted", "brand_new"])
    def test_only_a_satisfied_outcome_succeeds(self, result):
        story = Story()
        story.define_outcome("A report.")
        story.grade(result)
        wrap_up(story)
        assert standing(story) == ("failed", "outcome")

    @pytest.mark.parametrize(
        ("result", "reason"), [("error", "run_error"), ("stopped", "run_stopped"), ("brand_new", "run_error")]
    )
    def test_a_run_that_did_not_complete_fails_the_work(self, result, reason):
        story = begun()
        story.start_run().end(result)
        wrap_up(story)
        assert standing(story) == ("failed", reason)

    def test_a_satisfied_outcome_outweighs_a_failed_run(self):
        story = Story()
        story.define_outcome("A report.")
        story.start_run().end("error")
        story.say("I did it by hand.")
        story.grade("satisfied")
        story.end_turn()
        verdict = judge(story)
        assert (verdict.state, [warning.kind for warning in verdict.warnings]) == ("done", ["run_error"])

    def test_a_lost_turn_behind_an_end_turn_fails(self):
        story = begun()
        story.say("Starting.")
        story.error(retry="exhausted")
        story.idle()
        assert standing(story) == ("failed", "session_error")

    @pytest.mark.parametrize("reason", ["refusal", "retries_exhausted"])
    def test_the_agents_own_stop_reason_counts_behind_the_sessions_end_turn(self, reason):
        story = begun()
        story.say("Starting.")
        story.event(
            "session.thread_status_idle", session_thread_id=story.primary_id, stop_reason={"type": reason}
        )
        story.event("session.status_idle", stop_reason={"type": "end_turn"})
        assert standing(story) == ("failed", reason)

    def test_a_childs_call_is_not_the_agent_recovering(self):
        story = begun()
        child = story.delegate()
        story.error(retry="exhausted")
        child.ask()
        story.interrupt(child)
        story.idle()
        assert standing(story) == ("failed", "session_error")

    def test_input_that_got_nothing_at_all_fails(self):
        story = finished()
        story.user("And now?")
        story.think()
        story.end_turn()
        assert standing(story) == ("failed", "no_response")


class TestTheTurnEnded:
    def test_a_plain_turn_is_done_at_once(self):
        story = begun()
        story.tool()
        wrap_up(story, "All clean.")
        verdict = judge(story, story.session)
        assert (verdict.state, verdict.final_message, verdict.exit_code) == ("done", "All clean.", 0)
        assert verdict.blockers == verdict.warnings == verdict.unknown == []
        assert verdict.events == len(story.events)

    def test_a_turn_that_ends_by_asking_a_question_is_done_and_shows_it(self):
        story = begun()
        story.say("Which one do you mean?")
        assert judge(story).final_message is None
        story.end_turn()
        assert (judge(story).state, judge(story).final_message) == ("done", "Which one do you mean?")
