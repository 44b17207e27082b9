"""All that holds the work up is listed, each with what would clear it."""

from rules.judging import SELF_HOSTED, STALL, begun, judge, wrap_up

from donewatch.testing import Story


def messages(story, *notes, **options):
    return {blocker.kind: blocker.message for blocker in judge(story, *notes, **options).blockers}


def test_every_blocker_is_listed_and_not_only_the_deciding_one():
    story = Story(environment="self_hosted")
    story.define_outcome("A report.")
    run, child, advisor = story.start_run("Audit"), story.delegate(), story.consult()
    approval, result, job = child.ask(), story.custom_tool("lookup"), story.worker_tool()
    message = story.queue("And this.")

    blockers = {blocker.kind: blocker for blocker in judge(story, SELF_HOSTED).blockers}

    assert {kind: blocker.id for kind, blocker in blockers.items()} == {
        "confirmation": approval,
        "tool_result": result,
        "worker": job,
        "run": run.id,
        "thread": child.id,
        "advisor": advisor.id,
        "outcome": story.session["outcome_evaluations"][0]["outcome_id"],
        "input": message,
        "turn": None,
    }
    assert blockers["confirmation"].thread_id == child.id
    remedies = {
        "confirmation": f"donewatch allow sesn_1 {approval}",
        "tool_result": "send the result",
        "worker": "start a worker",
        "run": "its lifetime keeps passing",
        "thread": "must finish",
        "advisor": "must finish its consultation",
        "outcome": "a final result",
        "input": "must pick up",
        "turn": "must end its turn",
    }
    for kind, remedy in remedies.items():
        assert remedy in blockers[kind].message


def test_a_call_says_since_when_it_waits():
    story = begun()
    story.ask("bash")
    verdict = judge(story, later=250)
    assert verdict.summary == "bash waits for approval (4m)"
    assert verdict.blockers[0].since == story.events[-1]["processed_at"]


def test_a_run_shows_its_status_and_phase():
    story = begun()
    run = story.start_run("Audit", ["Read", "Judge"])
    run.phase("Read")
    run.phase("Judge")
    assert [(each.name, each.status, each.phase) for each in judge(story).runs] == [
        ("Audit", "running", "Judge")
    ]
    run.end()
    assert [(each.status, each.result, each.phase) for each in judge(story).runs] == [
        ("ended", "completed", None)
    ]


def test_at_the_budget_a_paused_runs_lifetime_keeps_passing():
    story = begun(budget_usd=5)
    story.start_run()
    story.reach_budget()
    assert "raise the budget above $5.00" in messages(story)["budget"]
    assert "its lifetime keeps passing" in messages(story)["run"]


def test_with_no_list_cost_only_removing_the_budget_helps():
    story = begun(budget_usd=5, priced=False)
    story.reach_budget()
    assert "only removing the budget helps" in messages(story)["budget"]
    assert judge(story).cost_usd is None


def test_a_budget_hidden_behind_a_waiting_call_is_listed():
    story = begun(budget_usd=5)
    story.ask()
    story.reach_budget()
    assert (judge(story).state, set(messages(story))) == ("blocked", {"confirmation", "budget"})


def test_a_session_that_needs_a_message_says_how_to_send_one():
    story = Story()
    assert "donewatch send sesn_1" in messages(story)["input"]
    story.user()
    story.start_run().pause()
    wrap_up(story)
    assert "donewatch send sesn_1" in messages(story, story.session, later=STALL + 1)["turn"]
