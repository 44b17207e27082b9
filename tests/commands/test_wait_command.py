"""`wait`, `status` and `record`, as a script sees them."""

import json
import os
import pty
import resource
import signal
import subprocess

import pytest
from support import (
    DONEWATCH,
    RECORDINGS,
    asked,
    command,
    finish,
    finished,
    lines_of,
    sent,
    start,
    until,
    until_attached,
    with_open_run,
    working,
)

import donewatch
from donewatch.testing import Story


def ending_in(step):
    story = working(budget_usd=2)
    step(story)
    return story


def test_a_wait_logs_each_change_and_ends_with_the_verdict_and_the_final_message(simulator):
    story, run, thread = with_open_run()
    played = len(story.events)
    thread.fail()
    run.end()
    story.say("::error::All \x1b[2Jreviewed.")
    story.end_turn()
    session = simulator.add(story, played=played)
    process = start(
        "wait", f"https://platform.claude.com/workspaces/default/sessions/{session.id}?tab=events"
    )
    assert 'working: run "Audit" is running (Review)' in process.stderr.readline()
    session.play()
    result = finish(process)
    assert result.returncode == 0
    assert result.stdout.startswith(f"{session.id}: done")
    assert "warning thread_failed" in result.stdout
    assert result.stdout.endswith("  | ::error::All \ufffd[2Jreviewed.\n")
    assert command("wait", session.id, "--fail-on", "tool_denied,thread_failed").returncode == 1


def test_each_state_has_its_exit_code_and_the_worst_wins(simulator):
    stories = {
        0: finished(),
        1: ending_in(lambda story: (story.say("Trying."), story.fail())),
        3: ending_in(lambda story: (story.ask(), story.block())),
        4: ending_in(Story.reach_budget),
        5: ending_in(Story.interrupt),
        6: ending_in(Story.terminate),
        7: Story(),
    }
    ids = {code: simulator.add(story).id for code, story in stories.items()} | {8: "sesn_unknown"}
    for worst in (8, 1, 6, 5, 4, 3, 7, 0):
        result = command("status", "--json", *ids.values())
        verdicts = [json.loads(line) for line in result.stdout.splitlines()]
        assert (result.returncode, {verdict["session_id"] for verdict in verdicts}) == (
            worst,
            {*ids.values()},
        )
        del ids[worst]
    assert verdicts[0].keys() >= {
        *("session_id", "state", "reason", "summary", "blockers", "warnings", "unknown", "runs"),
        *("final_message", "cost_usd", "budget_usd", "events"),
    }


def test_giving_up_says_that_the_session_was_not_stopped(simulator):
    session = simulator.add(working())
    result = command("wait", session.id, "--timeout", "0.3")
    assert (result.returncode, session.received) == (7, [])
    assert f"was not stopped; to stop it, run `donewatch stop {session.id}`" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_prints_the_verdict_so_far(simulator, number):
    session = simulator.add(working())
    process = start("wait", session.id, "--json")
    assert "working" in process.stderr.readline()
    process.send_signal(number)
    result = finish(process)
    assert (result.returncode, json.loads(result.stdout)["state"], session.received) == (
        128 + number,
        "working",
        [],
    )


def test_a_cancelled_job_stops_its_session_if_asked(simulator):
    session = simulator.add(with_open_run()[0])
    process = start("wait", session.id, "--stop-on", "timeout,signal")
    assert "working" in process.stderr.readline()
    process.terminate()
    result = finish(process)
    assert (result.returncode, sent(session)[0], session.session["status"]) == (143, "user.message", "idle")
    assert "stopped: no run is open" in result.stderr


def test_on_a_terminal_a_live_block_shows_and_then_gives_way_to_the_verdict(simulator, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    result = finish(start("wait", simulator.add(with_open_run()[0]).id, "--timeout", "2", stderr=theirs))
    os.close(theirs)
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    assert "run Audit: running, Review" in shown
    assert "threads: 1 working" in shown
    assert (result.returncode, "\x1b" in result.stdout) == (7, False)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"ANTHROPIC_API_KEY": ""}, "no key"),
        ({"ANTHROPIC_API_KEY": "sk-ant-wrong-key"}, "key was refused"),
        ({"ANTHROPIC_API_KEY": "sk-ant-wrong\nkey"}, "line break"),
        ({"ANTHROPIC_BASE_URL": "127.0.0.1:9"}, "base URL"),
        ({"ANTHROPIC_BASE_URL": "http://127.0.0.1:99999"}, "base URL"),
    ],
)
def test_bad_credentials_and_addresses_get_one_clear_message(service, variables, cause):
    result = command("wait", service.add(finished()).id, env=os.environ | variables)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (8, "", 1)
    assert cause in result.stderr
    assert "sk-ant" not in result.stderr


def test_the_key_never_goes_over_plain_http_to_another_host():
    # Making a Watcher checks the address, and connects to nothing.
    with pytest.raises(donewatch.ContactError, match="plain HTTP"):
        donewatch.Watcher(base_url="http://service.invalid", api_key="k")


def test_a_token_works_and_a_proxy_from_the_environment_never_sees_a_plain_request(service):
    variables = {
        "ANTHROPIC_API_KEY": "",
        "ANTHROPIC_AUTH_TOKEN": service.api_key,
        "no_proxy": "",
        "NO_PROXY": "",
    }
    proxy = dict.fromkeys(["HTTP_PROXY", "http_proxy", "ALL_PROXY"], "http://127.0.0.1:9")
    session = service.add(finished())
    assert (
        command(
            "status", session.id, "--workspace", "wrkspc_1", env=os.environ | variables | proxy
        ).returncode
        == 0
    )
    assert {request.headers["anthropic-workspace-id"] for request in service.requests} == {"wrkspc_1"}


def test_a_key_that_the_agent_repeats_reaches_no_output_and_no_recording(service, tmp_path):
    result = command(
        "wait", service.add(finished(f"Yours is {service.api_key}.")).id, "--record", tmp_path / "r"
    )
    assert "Yours is [key hidden]." in result.stdout
    assert service.api_key not in result.stdout + result.stderr + (tmp_path / "r").read_text()


@pytest.mark.parametrize(
    "arguments",
    [["wait"], ["wait", "../x"], ["wait", "s", "--timeout", "soon"], ["wait", "a", "b", "--after", "e"],
     ["wait", "s", "--fail-on", "nope"], ["budget", "s", "-3"], ["list", "--metadata", "x"], ["wiat", "s"],
     ["wait", "s", "--record", ""], ["interrupt", "s", "--thread", ""], ["send", "s", "caf\udce9"],
     ["list", "--status", ""]],
)  # fmt: skip
def test_wrong_usage_is_exit_2(simulator, arguments):
    assert (command(*arguments).returncode, simulator.requests) == (2, [])


def test_closed_standard_streams_change_no_verdict(simulator):
    closed = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *DONEWATCH]
    assert subprocess.run([*closed, "wait", simulator.add(finished()).id]).returncode == 0


def test_help_has_examples_and_exit_codes_and_version_works():
    for arguments in (["--help"], ["wait", "--help"]):
        assert {"Examples:", "stalled"} <= set(command(*arguments).stdout.split())
    assert command("--version").stdout == f"donewatch {donewatch.__version__}\n"


def test_commands_that_only_look_send_nothing_but_gets(simulator, tmp_path):
    story, _, thread = with_open_run()
    thread.ask()
    thread.block()
    session_id = simulator.add(story).id
    looks = [
        ["wait", session_id, "--timeout", "0.2", "--strict", "--expect", "*=1"],
        ["record", session_id, tmp_path / "r", "--threads", "--timeout", "0.2"],
        *(["status", session_id], ["report", session_id], ["check", session_id], ["list"]),
    ]
    assert [finish(process).returncode for process in [start(*look) for look in looks]] == [3, 3, 3, 3, 1, 0]
    assert {request.method for request in simulator.requests} == {"GET"}


def test_record_to_stdout_pipes_into_replay(simulator):
    session = simulator.add(finished())
    recorded = command("record", session.id)
    replayed = command("replay", "-", "--json", stdin=recorded.stdout)
    assert (recorded.returncode, replayed.stdout) == (0, command("status", session.id, "--json").stdout)


def test_record_never_overwrites_unasked_nor_for_a_session_that_it_cannot_reach(simulator, tmp_path):
    session, file = simulator.add(finished()), tmp_path / "mine.jsonl"
    file.write_text("precious")
    assert command("record", session.id, file).returncode == 2
    assert command("record", "sesn_unknown", file, "--overwrite").returncode == 8
    assert command("record", "sesn_unknown", tmp_path / "new.jsonl").returncode == 8
    assert (file.read_text(), list(tmp_path.iterdir())) == ("precious", [file])
    assert command("record", session.id, file, "--overwrite").returncode == 0
    assert donewatch.replay(file).state == "done"


def test_follow_records_past_the_verdict_and_a_kill_leaves_the_file_readable(simulator, tmp_path):
    session, file = simulator.add(finished()), tmp_path / "r.jsonl"
    process = start("record", session.id, file, "--follow")
    until(lambda: len(asked(simulator, "session")) > 1)
    with session.script() as story:
        story.user("More.")
    until(lambda: "More." in file.read_text())
    process.kill()
    finish(process)
    assert donewatch.replay(file).state == "working"


def test_a_full_disk_is_reported_and_the_file_stays_readable(simulator, tmp_path):
    session, file = (
        simulator.add(Story.from_records(lines_of(RECORDINGS / "second-run.jsonl"))),
        tmp_path / "r",
    )

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    result = command("wait", session.id, "--record", file, preexec_fn=small_disk)
    assert (result.returncode, "cannot write the recording" in result.stderr) == (8, True)
    assert len(lines_of(file)) > 5
    assert donewatch.replay(file).state == "working"


def test_a_closed_pipe_is_reported(simulator):
    session = simulator.add(finished(), played=4)
    process = start("record", session.id)
    until_attached(simulator)
    process.stdout.close()
    session.play()
    assert (process.wait(60), "Broken pipe" in process.stderr.read()) == (8, True)
    process.stderr.close()


def test_serve_plays_a_recording_that_wait_can_follow():
    server = start("serve", RECORDINGS / "second-run.jsonl", "--speed", "10")
    try:
        url, (session_id, _) = server.stdout.readline().strip(), server.stdout.readline().split(maxsplit=1)
        verdict = donewatch.wait(session_id, base_url=url, api_key="any")
        taken = command("serve", RECORDINGS / "second-run.jsonl", "--port", url.rpartition(":")[2])
    finally:
        server.terminate()
    assert (verdict.state, len(verdict.runs), finish(server).returncode) == ("done", 2, 143)
    assert (taken.returncode, "cannot listen" in taken.stderr) == (8, True)
