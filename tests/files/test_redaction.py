"""A redacted recording holds nothing that anyone wrote, and gives the same verdict."""

import pytest
from support import RECORDINGS, lines_of, recording_index, working

import donewatch
from donewatch.testing import Story

SECRET = "hunter2"


def recorded(service, story, path, **options):
    try:
        return donewatch.wait(
            service.add(story).id, record=path, redact=True, threads=True, **options, **service.access
        )
    except donewatch.WaitTimeout as timeout:
        return timeout.verdict


def outline(verdict):
    return (
        (verdict.state, verdict.reason, verdict.events, verdict.cost_usd, verdict.budget_usd),
        [(item.kind, item.id) for item in (*verdict.blockers, *verdict.warnings)],
        [(run.id, run.status, run.result) for run in verdict.runs],
    )


@pytest.mark.parametrize("name", [name for name, _, _ in recording_index()])
def test_the_verdict_and_the_lost_work_survive_redaction(service, tmp_path, name):
    story = Story.from_records(lines_of(RECORDINGS / name))
    live = recorded(service, story, tmp_path / name, blocked_timeout=0, worker_timeout=0)
    assert outline(donewatch.replay(tmp_path / name)) == outline(live)
    redacted, whole = (donewatch.report(folder / name).failed_threads for folder in (tmp_path, RECORDINGS))
    assert [(t.id, t.cause, t.redone) for t in redacted] == [(t.id, t.cause, t.redone) for t in whole]


def test_nothing_that_a_person_or_a_model_wrote_is_left(service, tmp_path):
    agent = {"system": SECRET, "name": SECRET, "mcp_servers": [{"type": "url", "name": "m", "url": SECRET}]}
    story = working(title=SECRET, metadata={SECRET: SECRET, "id": SECRET}, agent=agent)
    story.define_outcome(SECRET)
    story.tool("bash", {SECRET: SECRET, "type": SECRET}, SECRET)
    story.confirm(story.ask("bash", {"command": SECRET}), "deny")
    story.error("repository_clone_error", "retrying", message=SECRET, repository_url=SECRET)
    story.event("agent.new_thing", detail={SECRET: SECRET}, notes=[SECRET], name=SECRET, pin=20270105)
    story.event("agent.other_thing", result=f"It is {SECRET}.", status=f"{SECRET} was used")
    story.event("session.updated", title=SECRET, metadata={SECRET: SECRET})
    story.delegate(SECRET, SECRET).fail(message=SECRET)
    run = story.start_run(SECRET, [SECRET], SECRET)
    run.thread(SECRET, SECRET).finish(SECRET)
    run.end()
    story.say(SECRET)
    story.grade("satisfied", SECRET)
    story.end_turn()
    live = recorded(service, story, tmp_path / "r", verify=f"echo {SECRET}; false", grace=1)
    text = (tmp_path / "r").read_text()
    assert SECRET not in text
    assert "20270105" not in text
    assert outline(donewatch.replay(tmp_path / "r")) == outline(live)
