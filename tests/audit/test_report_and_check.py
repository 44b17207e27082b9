"""The report finds the lost work, and the check the risky settings."""

import json
import re

from markdown_it import MarkdownIt
from support import RECORDINGS, command, with_open_run, working

import donewatch
from donewatch.simulator.demo import contract_review
from donewatch.testing import Story


def test_the_report_names_the_lost_contracts_and_a_recording_gives_the_same_one(service, tmp_path):
    session = service.add(contract_review())
    report = donewatch.report(session.id, **service.access)

    def contracts(tasks):
        return sorted({int(re.search(r"contract-(\d+)", task)[1]) for task in tasks})

    assert contracts(thread.task for thread in report.failed_threads if not thread.redone) == [41, 187, 263]
    assert contracts(thread.task for thread in report.failed_threads if thread.redone) == [12, 96, 150, 222]
    assert contracts(work["task"] for work in report.repeated_work) == [7, 133, 208]
    assert (report.runs[0].threads["failed"], report.runs[0].cost[0].agent, report.not_read) == (
        10,
        "reviewer",
        [],
    )

    donewatch.wait(session.id, record=tmp_path / "r", threads=True, **service.access)
    assert donewatch.report(tmp_path / "r") == report


def test_the_command_prints_json_with_each_failed_threads_cause():
    result = command("report", RECORDINGS / "failed-subagent.jsonl", "--json")
    [thread] = json.loads(result.stdout)["failed_threads"]
    assert (result.returncode, thread["cause"].endswith("_error"), thread["redone"]) == (0, True, False)


def test_a_thousand_failures_fit_on_one_screen(tmp_path):
    story, run, _ = with_open_run()
    for number in range(999):
        run.thread(f"Item {number}.").fail(["billing_error", "model_overloaded_error"][number % 2])
    run.end()
    story.say("Done.")
    story.end_turn()
    text = command("report", story.save(tmp_path / "r.jsonl")).stdout
    assert text.count("\n") < 40
    assert "billing_error, 500 threads" in text
    assert "had 1,000 threads; the limit is 1,000" in text


def test_the_report_says_what_it_could_not_read(service, tmp_path):
    story, run, thread = with_open_run()
    thread.fail()
    run.end()
    story.say("Done.")
    story.end_turn()
    session = service.add(story)
    donewatch.wait(session.id, record=tmp_path / "r", **service.access)
    assert "record with --threads" in donewatch.report(tmp_path / "r").not_read[0]
    service.inject("status", "thread_events", status=404, times=None)
    report = donewatch.report(session.id, **service.access)
    assert (report.failed_threads[0].cause, "1 thread: not found" in report.not_read[0]) == (
        "retries_exhausted",
        True,
    )


def test_denials_waiting_advice_outcomes_and_overshoot_are_reported(tmp_path):
    story = working(budget_usd=1)
    story.define_outcome("A table.")
    calls = [story.ask("bash"), story.ask("web_fetch")]
    story.block()
    story.wait(120)
    story.confirm(calls[0], "allow")
    story.confirm(calls[1], "deny")
    story.consult().report("Use a table.")
    story.say("Done.")
    story.grade("satisfied")
    story.spend(1.5)
    story.end_turn()
    report = donewatch.report(story.save(tmp_path / "r.jsonl"))
    assert [call["tool"] for call in report.denied_calls] == ["web_fetch"]
    assert 120 <= report.seconds_waiting_on_people < 130
    assert ([c["delivered"] for c in report.consultations], report.outcomes[0]["result"]) == (
        [True],
        "satisfied",
    )
    assert float(report.overshoot_usd) == round(float(report.verdict.cost_usd) - 1, 2) > 0


def test_text_from_the_service_stays_text_in_markdown(tmp_path):
    hostile = "<img src=x> [a](http://x.invalid) *b* _c_ `d` @team www.x.invalid\n# h | i \x1b[2J"
    story = working()
    run = story.start_run(hostile, [hostile])
    run.thread(hostile, hostile).fail(message=hostile)
    run.end()
    story.say("Done.")
    story.end_turn()
    markdown = command("report", story.save(tmp_path / "r.jsonl"), "--markdown").stdout
    html = MarkdownIt("gfm-like").render(markdown)
    assert set(re.findall(r"<(\w+)", html)) == {"h2", "h3", "ul", "li"}
    assert "&lt;img src=x&gt; [a](http" in html
    assert "@team" not in html
    assert "\x1b" not in markdown


OFF = {"type": "disabled"}


def found(service, **settings):
    return {finding.kind for finding in donewatch.check(service.add(Story(**settings)).id)}


def test_a_careful_set_up_has_no_findings_and_a_careless_one_has_them_all(service):
    reviewer = {"type": "agent", "name": "reviewer"}
    workflows = {"type": "enabled", "inline_agents": OFF, "predefined_agents": [reviewer]}
    careful = {"multiagent": {"type": "multiagent_20261001", "subagents": OFF, "workflows": workflows}}
    assert (
        found(service, budget_usd=5, agent=careful)
        == found(service, budget_usd=5, agent={"multiagent": None})
        == set()
    )

    careless = {
        "multiagent": {"type": "multiagent_20261001", "subagents": None},
        "mcp_servers": [{"type": "url", "name": "github", "url": "https://mcp.invalid/?token=hunter2"}],
        "tools": [{"type": "custom", "name": "pay", "permission_policy": {"type": "always_ask"}}],
    }
    result = command("check", service.add(Story(agent=careless)).id, "--json")
    assert (result.returncode, "hunter2" in result.stdout) == (1, False)
    assert [finding["kind"] for finding in json.loads(result.stdout)["findings"]] == [
        *("no_budget", "inline_agents", "subagents_default", "tools_ask", "mcp_without_vault"),
    ]


def test_only_enabled_tools_that_ask_are_findings(service):
    def toolset(enabled):
        bash = {"name": "bash", "enabled": enabled, "permission_policy": {"type": "always_ask"}}
        return {"multiagent": None, "tools": [{"type": "agent_toolset_20260401", "configs": [bash]}]}

    assert found(service, budget_usd=5, agent=toolset(True)) == {"tools_ask"}
    assert found(service, budget_usd=5, agent=toolset(False)) == set()


def test_a_runs_cost_says_which_threads_it_leaves_out(service):
    story, run, thread = with_open_run()
    thread.spend(1)
    thread.finish("Reviewed.")
    run.thread().spend(5)
    report = donewatch.report(service.add(story).id, **service.access)
    assert report.runs[0].cost[0].cost_usd == "1.00"
    assert [gap.partition(":")[0] for gap in report.not_read] == ["the cost of 1 thread"]
