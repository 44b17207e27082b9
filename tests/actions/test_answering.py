"""Confirmations and custom tools: each call is answered once, and only while it waits."""

import asyncio
import logging
import threading

import pytest
from support import asked, command, in_background, kinds, sent, until, with_open_run, working

import donewatch


def asking(name="bash", given=None, **how):
    story = working()
    call = story.ask(name, given or {"command": "git status"}, **how)
    story.hold()
    story.say("Done.")
    story.end_turn()
    return story, call


def needing_tool(**how):
    story = working()
    call = story.custom_tool("lookup", {"city": "Paris"}, **how)
    story.hold()
    story.say("Done.")
    story.end_turn()
    return story, call


@pytest.fixture
def policy(tmp_path):
    def write(text):
        (tmp_path / "policy.toml").write_text(text)
        return tmp_path / "policy.toml"

    return write


def test_allow_takes_effect_once_and_is_moot_the_second_time(simulator):
    story, call = asking()
    session = simulator.add(story)
    assert f"donewatch allow {session.id} {call}" in command("status", session.id).stdout
    assert command("allow", session.id, call).returncode == 0
    again = command("deny", session.id, call)
    assert (again.returncode, "already answered with allow" in again.stderr) == (1, True)
    assert [event["result"] for event in session.received] == ["allow"]


def test_deny_tells_the_agent_why_even_with_the_reply_lost(service):
    story, call = asking()
    session = service.add(story)
    service.inject("lost_reply")
    donewatch.deny(session.id, call, "Not here.", **service.access)
    assert [event["deny_message"] for event in session.received] == ["Not here."]
    assert kinds(donewatch.wait(session.id, **service.access).warnings) == {"tool_denied"}


def test_a_call_whose_thread_has_ended_is_not_reported_as_approved(service):
    story, _, thread = with_open_run()
    call = thread.ask()
    thread.block()
    thread.terminate()
    session = service.add(story)
    with pytest.raises(donewatch.Refused, match="no longer waits"):
        donewatch.allow(session.id, call, **service.access)
    assert not session.received


def test_a_thread_that_ends_between_our_check_and_our_send_is_not_reported_as_approved(service):
    story, _, thread = with_open_run()
    call = thread.ask()
    thread.block()
    session = service.add(story)
    service.inject("rate_limit", "send", retry_after=15)
    allow = in_background(donewatch.allow, session.id, call, **service.access)
    until(lambda: asked(service, "send"))
    with session.script() as script:
        script.children[0].terminate()
    assert "too late" in str(allow.exception())


RULES = """
[[allow]]
tool = "bash"
input.command = 'git (status|diff).*'
[[allow]]
server = "github"
tool = "get_.*"
[[deny]]
input.command = '.*secret.*'
message = "No secrets."
"""


@pytest.mark.parametrize(
    ("name", "line", "server", "result"),
    [
        ("bash", "git status", None, "allow"),
        ("bash", "sudo git status", None, None),
        ("bash", "git status\nrm -rf /", None, None),
        ("bash", "git diff secret", None, "deny"),
        ("bash", "ls\ncat secret", None, "deny"),
        ("bash", ["git status", "cat secret"], None, "deny"),
        ("bash", "git status", "other", None),
        ("bashful", "git status", None, None),
        ("get_issue", "", "github", "allow"),
        ("get_issue", "", None, None),
    ],
)
def test_deny_beats_allow_and_doubt_never_allows(service, policy, caplog, name, line, server, result):
    session = service.add(asking(name, {"command": line}, server=server)[0])
    caplog.set_level(logging.INFO, "donewatch")
    try:
        state = donewatch.wait(session.id, policy=policy(RULES), blocked_timeout=0, **service.access).state
    except donewatch.WaitTimeout as timeout:
        state = timeout.verdict.state
    assert [event["result"] for event in session.received] == ([result] if result else [])
    assert state == ("done" if result else "blocked")
    assert (f"by {result} rule" if result else "left for a person") in caplog.text


def test_an_inline_agent_gains_nothing_by_a_trusted_name(service, policy):
    story = working()
    predefined = story.delegate("Look.", "auditor")
    inline = story.start_run().thread("Look.", "auditor")
    calls = [thread.ask() for thread in (predefined, inline)]
    session = service.add(story)
    rules = policy('default = "deny"\n[[allow]]\nagent = "auditor"')
    with pytest.raises(donewatch.WaitTimeout):
        donewatch.wait(session.id, policy=rules, timeout=25, **service.access)
    assert {event["tool_use_id"]: event["result"] for event in session.received} == {
        calls[0]: "allow",
        calls[1]: "deny",
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[alow]]\ntool = "bash"', "alow: unknown key"),
        ('[[allow]]\ntool = "bash"\ncommand = "ls"', "allow rule 1 command: unknown key"),
        ('[[allow]]\ntool = "("', "not a regular expression"),
        ("[[deny]]\ninput.command = 3", "pattern in quotes"),
        ("[[allow]]", "needs a tool"),
        ('default = "allow"', "default"),
        ("tool = bash", "not TOML"),
    ],
)
def test_a_wrong_policy_is_refused_before_anything_is_sent(service, policy, text, cause):
    with pytest.raises(donewatch.UsageError, match=cause):
        donewatch.wait("sesn_1", policy=policy(text), send="Go.")
    assert not service.requests


def test_sixty_four_threads_are_each_answered_once_through_cuts_and_lost_replies(service, policy):
    story, run, first = with_open_run()
    played = len(story.events)
    threads = [first, *(run.thread(f"Item {number}.") for number in range(63))]
    calls = [thread.ask("bash", {"command": "git diff"}) for thread in threads]
    for thread in threads:
        thread.hold(idle=False)
        thread.finish("Reviewed.")
    run.end()
    story.say("Done.")
    story.end_turn()
    session = service.add(story, played=played, cross_post_answers=False)
    service.inject("cut", after=50, times=4)
    service.inject("lost_reply", times=5)
    wait = in_background(donewatch.wait, session.id, policy=policy(RULES), **service.access)
    session.wait_for_stream()
    session.play()
    assert wait.result().state == "done"
    assert sorted(event["tool_use_id"] for event in session.received) == sorted(calls)


def test_after_a_restart_an_answer_that_only_the_childs_list_shows_is_not_repeated(service, policy):
    story, _, thread = with_open_run()
    thread.ask("bash", {"command": "git diff"})
    thread.hold(idle=False)
    session = service.add(story, cross_post_answers=False)
    for _ in range(2):
        with pytest.raises(donewatch.WaitTimeout):
            donewatch.wait(session.id, policy=policy(RULES), timeout=20, **service.access)
    assert sent(session) == ["user.tool_confirmation"]


def test_calls_that_history_has_closed_are_left_alone(service):
    story = working()
    story.confirm(story.ask(), "allow")
    story.custom_tool("lookup")
    story.block()
    story.interrupt()
    for _ in range(150):
        story.turn()
    session, used = service.add(story), []
    assert (
        donewatch.wait(session.id, confirm=used.append, tools={"lookup": used.append}, **service.access).state
        == "done"
    )
    assert (used, session.received) == ([], [])


SEARCH_RESULT = {
    "type": "search_result",
    "source": "s",
    "title": "t",
    "content": [{"type": "text", "text": "a"}],
}


async def later(call):
    return {"city": call.input["city"], "degrees": 21}


async def cancelled(call):
    raise asyncio.CancelledError


def broken(call):
    raise KeyError("no such city")


@pytest.mark.parametrize(
    ("tool", "text", "is_error"),
    [
        (lambda call: f"Sunny in {call.input['city']}", "Sunny in Paris", None),
        (later, '{"city": "Paris", "degrees": 21}', None),
        (lambda call: "", "(no output)", None),
        (lambda call: None, "(no output)", None),
        (lambda call: [{"type": "text", "text": "A block"}], "A block", None),
        (lambda call: [{"type": "document", "id": 7}], '[{"type": "document", "id": 7}]', None),
        (lambda call: [{"type": "text", "text": "Found"}, SEARCH_RESULT], "Found", None),
        (broken, "KeyError: 'no such city'", True),
        (cancelled, "RuntimeError: CancelledError()", True),
        (lambda call: asyncio.run(cancelled(call)), "RuntimeError: CancelledError()", True),
    ],
)
def test_a_tools_value_or_exception_becomes_its_result(service, tool, text, is_error):
    story, call = needing_tool()
    session = service.add(story)
    assert donewatch.wait(session.id, tools={"lookup": tool}, **service.access).state == "done"
    [result] = session.received
    assert (result["custom_tool_use_id"], result["content"][0]["text"], result.get("is_error")) == (
        call,
        text,
        is_error,
    )


@pytest.mark.parametrize(("answer", "runs"), [(True, 1), ("deny", 0)])
def test_a_tool_runs_only_after_its_approval(service, answer, runs):
    session, used = service.add(needing_tool(ask=True)[0]), []
    service.inject("lost_reply", times=2)
    verdict = donewatch.wait(
        session.id, confirm=lambda call: answer, tools={"lookup": used.append}, **service.access
    )
    assert (verdict.state, len(used), sent(session)[0]) == ("done", runs, "user.tool_confirmation")


def test_a_slow_tool_holds_up_neither_the_feed_nor_the_return(service):
    story = working()
    story.custom_tool("lookup")
    story.block()
    session, running, never = service.add(story), threading.Event(), threading.Event()
    tools = {"lookup": lambda call: (running.set(), never.wait(100))}
    wait = in_background(donewatch.wait, session.id, tools=tools, **service.access)
    assert running.wait(30)
    with session.script() as script:
        script.interrupt()
    assert wait.result(30).state == "interrupted"
    never.set()


def test_an_async_tool_is_cancelled_when_its_call_is_closed(service):
    story = working()
    child = story.delegate()
    child.custom_tool("lookup")
    child.block()
    session, steps = service.add(story), []

    async def lookup(call):
        steps.append("started")
        try:
            await asyncio.Event().wait()
        finally:
            steps.append("cancelled")

    wait = in_background(donewatch.wait, session.id, tools={"lookup": lookup}, **service.access)
    until(lambda: steps)
    donewatch.interrupt(session.id, child.id, **service.access)
    until(lambda: steps == ["started", "cancelled"])
    assert (wait.done(), sent(session)) == (False, ["user.interrupt"])
    session.archive()
    assert wait.result().state == "terminated"


def test_a_refused_result_is_tried_again_without_running_the_tool_again_and_then_shown(service):
    used = []
    service.inject("status", "send", status=400, times=2)
    assert (
        donewatch.wait(
            service.add(needing_tool()[0]).id, tools={"lookup": used.append}, **service.access
        ).state
        == "done"
    )
    assert len(used) == 1

    service.inject("status", "send", status=400, times=None)
    with pytest.raises(donewatch.WaitTimeout, match="our answer was not accepted"):
        donewatch.wait(
            service.add(needing_tool()[0]).id,
            tools={"lookup": used.append},
            worker_timeout=1,
            **service.access,
        )


def test_a_confirm_callback_that_raises_or_mumbles_ends_the_wait_and_allows_nothing(service):
    session = service.add(asking()[0])
    with pytest.raises(KeyError):
        donewatch.wait(session.id, confirm=broken, **service.access)
    with pytest.raises(TypeError, match="confirm must return"):
        donewatch.wait(session.id, confirm=lambda call: "no", **service.access)
    assert not session.received
