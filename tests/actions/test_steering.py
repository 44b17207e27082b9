"""`send`, `interrupt`, `budget`, `stop`, the guards, the hook and `list`."""

import asyncio
import json
import os
import pty

import pytest
from support import (
    asked,
    command,
    finish,
    finished,
    in_background,
    sent,
    start,
    until,
    until_attached,
    with_open_run,
    working,
)

import donewatch


@pytest.mark.parametrize("fault", ["lost_reply", "drop", "status", "rate_limit"])
def test_a_message_is_sent_once_whatever_became_of_the_first_try(service, fault):
    session = service.add(finished())
    service.inject(fault, "send")
    # The same words are in the history already, and must not be taken for ours.
    event_id = donewatch.send(session.id, "Do the work.", **service.access)
    assert donewatch.wait(session.id, after=event_id, **service.access).state == "done"
    assert [event["id"] for event in session.events if event["type"] == "user.message"][1:] == [event_id]


def test_send_prints_the_id_and_a_refusal_is_exit_1(simulator):
    session = simulator.add(finished(), pickup_delay=None)
    assert command("send", session.id, "-", stdin="More.").stdout.strip() == session.events[-1]["id"]
    session = simulator.add(finished())
    session.archive()
    assert command("send", session.id, "More.").returncode == 1


def test_interrupt_says_that_it_ends_no_run_and_is_moot_on_finished_work(simulator):
    session, over = simulator.add(with_open_run()[0]), simulator.add(finished())
    simulator.inject("lost_reply")
    result = command("interrupt", session.id)
    assert (result.returncode, sent(session)) == (0, ["user.interrupt"])
    assert 'ends no run. Still open: run "Audit"' in result.stdout
    assert donewatch.wait(session.id).state == "interrupted"
    assert (command("interrupt", over.id).returncode, over.received) == (1, [])


def paused():
    story = working(budget_usd=2)
    story.hold_at_budget()
    story.say("Done.")
    story.end_turn()
    return story


@pytest.mark.parametrize(("usd", "budget"), [("18.5", "18.50"), (None, None)])
def test_a_new_budget_resumes_the_work_even_with_the_reply_lost(service, usd, budget):
    session = service.add(paused())
    service.inject("lost_reply", "update")
    donewatch.budget(session.id, usd, **service.access)
    verdict = donewatch.wait(session.id, **service.access)
    assert (verdict.state, verdict.budget_usd) == ("done", budget)


def test_each_budget_refusal_is_explained(simulator):
    too_low = command("budget", simulator.add(paused()).id, "1")
    assert (too_low.returncode, "already spent: at least $2." in too_low.stderr) == (1, True)
    with pytest.raises(donewatch.Refused, match="only be set when a session is created"):
        donewatch.budget(simulator.add(working()).id, 5)
    with pytest.raises(donewatch.Refused, match="only removing"):
        donewatch.budget(simulator.add(working(budget_usd=2, priced=False)).id, 5)


@pytest.mark.parametrize("arguments", [["stop"], ["budget", "none"]])
def test_on_a_terminal_stop_and_budget_ask_first(simulator, arguments):
    session = simulator.add(working(budget_usd=2))
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    result = finish(start(arguments[0], session.id, *arguments[1:], stdin=theirs))
    os.close(ours)
    os.close(theirs)
    assert (result.returncode, session.id in result.stderr, simulator.requests) == (1, True, [])


@pytest.mark.parametrize("fault", [None, "lost_reply", "close"])
def test_stop_has_the_runs_ended_before_anything_else_and_then_archives(service, fault):
    session = service.add(with_open_run()[0])
    if fault:
        service.inject(fault)
    result = donewatch.stop(session.id, archive=True, **service.access)
    assert (result.outcome, result.archived, result.verdict.runs[0].result) == ("stopped", True, "stopped")
    assert (sent(session)[0], sent(session).count("user.message")) == ("user.message", 1)
    assert session.session["archived_at"]


def test_with_no_run_open_stop_only_interrupts_and_finished_work_is_sent_nothing(service):
    busy, over = service.add(working()), service.add(finished())
    assert (donewatch.stop(busy.id, **service.access).verdict.state, sent(busy)) == (
        "interrupted",
        ["user.interrupt"],
    )
    assert (donewatch.stop(over.id, **service.access).outcome, over.received) == ("already_over", [])


def test_an_agent_that_does_not_comply_is_interrupted_and_no_stop_is_claimed(service):
    session = service.add(with_open_run()[0], obeys_stop=False)
    result = donewatch.stop(session.id, timeout=40, archive=True, **service.access)
    assert (result.exit_code, sent(session), result.archived) == (
        7,
        ["user.message", "user.interrupt"],
        False,
    )
    assert 'still open: run "Audit"' in result.message


def test_stop_gets_its_message_past_a_waiting_call(service):
    story, _, thread = with_open_run()
    thread.ask()
    thread.block()
    story.ask()
    story.block()
    story.idle("requires_action")
    session = service.add(story)
    result = donewatch.stop(session.id, **service.access)
    assert (result.outcome, result.verdict.runs[0].status) == ("stopped", "ended")
    assert "allow" not in [event.get("result") for event in session.received]


def test_at_the_budget_stop_raises_nothing_and_says_what_is_open(service):
    story, _, _ = with_open_run(budget_usd=2)
    story.reach_budget()
    result = donewatch.stop(service.add(story).id, **service.access)
    assert (result.exit_code, result.verdict.budget_usd) == (1, "2.00")
    assert "at its budget" in result.message
    assert "Audit" in result.message
    assert "update" not in [request.route for request in service.requests]


def test_at_the_budget_stop_turns_down_a_call_that_no_interrupt_would_close(service):
    story = working(budget_usd=2)
    child = story.delegate()
    child.ask()
    child.block()
    story.reach_budget()
    session = service.add(story)
    session.pin(status="idle")
    service.inject("status", "send", status=400)  # The interrupt comes to nothing.
    assert donewatch.stop(session.id, **service.access).exit_code == 0
    assert [event.get("result") for event in session.received] == ["deny"]


def test_a_failure_of_the_service_is_not_passed_off_as_a_refusal(service):
    service.inject("status", "send", status=500, headers={"x-should-retry": "false"})
    with pytest.raises(donewatch.ContactError, match="may have landed"):
        donewatch.send(service.add(finished()).id, "More.", **service.access)


def test_archived_sessions_are_listed_only_when_terminated_ones_are_asked_for(service):
    session = service.add(finished())
    session.archive()
    assert donewatch.list_sessions(**service.access) == []
    assert [found.id for found in donewatch.list_sessions(status="terminated", **service.access)] == [
        session.id
    ]


def test_queued_input_does_not_restart_a_stopped_session(service):
    session = service.add(working(), pickup_delay=10, reply=lambda story, text: story.ask() and story.hold())
    donewatch.send(session.id, "And then this.", **service.access)
    result = donewatch.stop(session.id, **service.access)
    assert (result.outcome, result.verdict.state, result.verdict.blockers) == ("stopped", "interrupted", [])


@pytest.mark.parametrize("is_idle", [False, True])
def test_a_turn_that_a_runs_end_starts_behind_the_interrupt_is_stopped_too(service, is_idle):
    story, run, _ = with_open_run()
    story.think()
    run.end()
    if is_idle:
        story.idle()
    session = service.add(story)
    # On the real clock, so that a busy machine cannot use up the time in which the agent may wake.
    stop = in_background(donewatch.stop, session.id)
    until(lambda: session.received and session.session["status"] == "idle")
    with session.script() as script:
        script.think()
    assert (stop.result().outcome, sent(session)) == ("stopped", ["user.interrupt"] * 2)
    assert session.session["status"] == "idle"


def test_max_cost_ends_as_budget_reached_even_if_the_session_will_not_stop(service):
    session = service.add(with_open_run()[0], obeys_stop=False, interrupt_pauses_runs=False)
    session.spend(9)
    verdict = donewatch.wait(session.id, max_cost=5, stop_timeout=10, **service.access)
    assert (verdict.state, "not stopped" in verdict.summary) == ("budget_reached", True)


async def test_a_cancellation_in_mid_send_stops_the_work_that_the_message_starts(service):
    session = service.add(finished(), reply=lambda story, text: story.ask() and story.hold())
    service.inject("rate_limit", "send", retry_after=10)
    wait = asyncio.create_task(
        donewatch.wait_async(session.id, send="Go.", stop_on="signal", **service.access)
    )
    await asyncio.to_thread(until, lambda: asked(service, "send"))
    wait.cancel()
    await asyncio.wait([wait])
    assert sent(session)[0] == "user.message"
    assert (await donewatch.status_async(session.id, **service.access)).state == "interrupted"


def test_no_message_is_sent_to_a_session_that_is_past_max_cost(service):
    session = service.add(finished())
    session.spend(9)
    with pytest.raises(donewatch.Refused, match="not sent: the cost"):
        donewatch.wait(session.id, send="More.", max_cost=5, **service.access)
    assert not session.received


def test_stop_on_timeout_stops_the_session_and_keeps_the_verdict_of_the_limit(service):
    session = service.add(with_open_run()[0])
    with pytest.raises(donewatch.WaitTimeout) as raised:
        donewatch.wait(session.id, timeout=2, stop_on="timeout", **service.access)
    assert raised.value.verdict.state == "working"
    assert donewatch.status(session.id, **service.access).runs[0].result == "stopped"


def test_max_cost_reads_the_cost_while_the_stream_is_busy_and_stops_the_session(service, tmp_path):
    story = working()
    for _ in range(3000):
        story.think()
        story.wait(0.2)
    session = service.add(story, played=4)
    wait = in_background(donewatch.wait, session.id, max_cost="3", record=tmp_path / "r", **service.access)
    until_attached(service)
    session.play(speed=1)
    session.spend(3.5)
    verdict = wait.result()
    assert (verdict.state, verdict.reason, sent(session)) == (
        "budget_reached",
        "max_cost",
        ["user.interrupt"],
    )
    assert donewatch.replay(tmp_path / "r") == verdict


def test_max_cost_leaves_finished_work_done(service):
    session = service.add(finished())
    session.spend(9)
    assert (donewatch.wait(session.id, max_cost=1, **service.access).state, session.received) == ("done", [])


def test_on_change_gets_each_verdict_on_stdin_and_not_the_key(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COPY_OF_KEY", f"Bearer {service.api_key}")
    session = service.add(finished("$(touch pasted)"), played=4)
    wait = in_background(
        donewatch.wait, session.id, on_change="env > env; cat >> seen; exit 3", **service.access
    )
    until((tmp_path / "seen").exists)
    session.play()
    assert wait.result().state == "done"
    until(lambda: (tmp_path / "seen").read_text().count("\n") == 2)
    assert [json.loads(line)["state"] for line in (tmp_path / "seen").read_text().splitlines()] == [
        "working",
        "done",
    ]
    assert service.api_key not in (tmp_path / "env").read_text()
    assert not (tmp_path / "pasted").exists()


def test_a_hook_that_never_ends_holds_up_no_wait(simulator, tmp_path):
    hook = f"cd {tmp_path}; for i in $(seq 600); do test -e over && exit; sleep 0.1; done; touch outwaited"
    result = command("wait", simulator.add(finished()).id, "--on-change", hook)
    (tmp_path / "over").touch()
    assert (result.returncode, (tmp_path / "outwaited").exists()) == (0, False)


def test_list_filters_by_status_metadata_and_age_across_pages(simulator):
    old = working(metadata={"job": "nightly"}, title="Old \x1b[31mone")
    old.wait(7 * 3600)
    old.think()
    wanted = simulator.add(old)
    simulator.add(working(metadata={"job": "nightly"}))
    for _ in range(110):
        simulator.add(finished(metadata={"job": "other"}))
    filters = ["--status", "running", "--metadata", "job=nightly", "--older-than", "6h"]
    assert command("list", *filters, "--quiet").stdout == f"{wanted.id}\n"
    assert "Old \ufffd[31mone" in command("list", *filters).stdout
    assert len(command("list", "--json").stdout.splitlines()) == 112
