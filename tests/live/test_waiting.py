"""A wait returns when the work is over, and not before."""

import asyncio
import subprocess
import sys

import httpx
import pytest
from support import asked, finished, in_background, kinds, sent, until, until_attached, with_open_run, working

import donewatch
from donewatch.testing import Story


def gives_up(session, service, **options):
    with pytest.raises(donewatch.WaitTimeout) as raised:
        donewatch.wait(session.id, **options, **service.access)
    return raised.value.verdict


def test_a_finished_session_is_confirmed_in_four_requests(simulator):
    session = simulator.add(finished("The answer is 4."))
    verdict = donewatch.wait(session.id)
    assert (verdict.state, verdict.final_message, verdict.events) == (
        "done",
        "The answer is 4.",
        len(session.events),
    )
    assert [request.route for request in simulator.requests] == ["stream", "session", "events", "session"]


def test_the_primarys_idle_does_not_end_a_wait_on_an_open_run(service):
    story, _, _ = with_open_run()
    verdict = gives_up(service.add(story), service, timeout=10)
    assert (verdict.state, verdict.runs[0].name, verdict.runs[0].phase) == ("working", "Audit", "Review")
    with pytest.raises(donewatch.NotDone, match="Audit"):
        verdict.raise_for_state()


def test_an_idle_is_not_believed_while_the_session_object_says_running(service):
    session = service.add(finished())
    session.pin(status="running")
    assert gives_up(session, service, timeout=20).reason == "session_running"
    assert donewatch.status(session.id, **service.access).state == "working"
    assert asked(service, "threads")
    assert len(asked(service, "session")) < 30


def test_the_stored_status_may_trail_the_idle(service):
    session = service.add(finished(), played=4)
    session.lag_status(3)
    wait = in_background(donewatch.wait, session.id, **service.access)
    until_attached(service)
    session.play()
    assert wait.result().state == "done"
    assert session.session["status"] == "idle"


def test_a_queued_message_that_only_an_unfiltered_list_shows_holds_the_verdict(service):
    session = service.add(working(), pickup_delay=None)
    wait = in_background(donewatch.wait, session.id, timeout=40, **service.access)
    until_attached(service)
    with session.script() as story:
        story.queue("One more thing.")
        story.say("Done with the first.")
        story.end_turn()
    assert wait.exception().verdict.reason == "input_queued"


def test_send_waits_for_the_work_that_it_starts(service):
    session = service.add(
        finished("Old answer."),
        pickup_delay=5,
        reply=lambda story, text: (story.say("New answer."), story.end_turn()),
    )
    verdict = donewatch.wait(session.id, send="Again, please.", **service.access)
    assert (verdict.state, verdict.final_message, sent(session)) == ("done", "New answer.", ["user.message"])
    assert service.requests[0].route == "stream"


def test_send_with_no_time_to_wait_never_gives_the_earlier_tasks_verdict(service):
    session = service.add(finished(), pickup_delay=None)
    assert gives_up(session, service, send="Again.", timeout=0).state == "working"
    assert sent(session) == ["user.message"]


def test_after_waits_for_that_input_and_refuses_one_that_the_list_lacks(service):
    session = service.add(finished(), pickup_delay=None)
    event_id = donewatch.send(session.id, "Again.", **service.access)
    assert donewatch.status(session.id, after=event_id, **service.access).state == "working"
    session.pick_up()
    assert donewatch.wait(session.id, after=event_id, **service.access).state == "done"
    with pytest.raises(donewatch.Undetermined, match="sevt_other is not among"):
        donewatch.wait(session.id, after="sevt_other", **service.access)


def test_a_send_that_is_refused_is_undetermined_and_one_to_an_ended_session_is_terminated(service):
    story = working(budget_usd=1)
    story.reach_budget()
    with pytest.raises(donewatch.Refused, match="not sent") as raised:
        donewatch.wait(service.add(story).id, send="Go on.", **service.access)
    assert raised.value.verdict.last_known_state == "budget_reached"
    archived = service.add(finished())
    archived.archive()
    assert donewatch.wait(archived.id, send="Go on.", **service.access).state == "terminated"


def test_an_idle_session_whose_turn_never_ended_is_stalled_but_a_running_one_is_not(service):
    stuck, busy = service.add(working()), service.add(working())
    stuck.pin(status="idle")
    assert donewatch.wait(stuck.id, stall_timeout=10, **service.access).state == "stalled"
    assert gives_up(busy, service, stall_timeout=2, timeout=15).state == "working"


def test_the_thread_list_stops_a_child_that_never_idled(service):
    story = working()
    child = story.delegate("Look it up.", "researcher")
    child.event("session.status_idle", stop_reason={"type": "end_turn"})
    story.say("Asked.")
    story.end_turn()
    child.fail(silently=True, listed_as="terminated")
    story.idle()
    verdict = donewatch.wait(service.add(story).id, grace=3, **service.access)
    assert (verdict.state, kinds(verdict.warnings)) == ("done", {"thread_failed"})


@pytest.mark.parametrize("ending", ["archive", "delete"])
def test_an_ending_that_no_stream_shows_is_noticed_at_a_recheck(service, ending):
    story = working()
    story.ask()
    story.block()
    session = service.add(story)
    service.inject("heartbeats_only", times=None)
    wait = in_background(donewatch.wait, session.id, recheck=5, **service.access)
    until_attached(service)
    getattr(session, ending)()
    assert (wait.result().state, wait.result().reason) == ("terminated", f"{ending}d")


def test_each_kind_of_waiting_call_has_its_own_limit(service):
    asking, stranded = working(), working(environment="self_hosted")
    asking.ask()
    asking.block()
    stranded.worker_tool()
    assert (
        gives_up(service.add(asking), service, blocked_timeout=3, worker_timeout=0).reason == "confirmation"
    )
    assert not asked(service, "environment")
    assert gives_up(service.add(stranded), service, worker_timeout=3).reason == "worker"
    assert len(asked(service, "environment")) == 1


def test_a_message_that_surfaces_just_after_the_idle_is_seen_by_the_second_look(service):
    session = service.add(finished("Late words."), played=4)
    session.surface_late("agent.message", 1.5)
    wait = in_background(donewatch.wait, session.id, **service.access)
    until_attached(service)
    session.play()
    assert (wait.result().final_message, wait.result().warnings) == ("Late words.", [])


def test_grace_counts_on_the_servers_clock_however_far_ours_is_off(service):
    service.skew_clock(-3600)
    story = working(budget_usd=1)
    story.reach_budget()
    story.raise_budget(5, restart=False)
    session = service.add(story)
    assert donewatch.status(session.id, **service.access).reason == "budget_updated"
    assert donewatch.wait(session.id, grace=10, **service.access).state == "budget_reached"


def test_with_no_date_header_the_grace_counts_from_the_stamps_of_live_events(service):
    class DropsDate(httpx.Auth):
        def auth_flow(self, request):
            request.headers["x-api-key"] = service.api_key
            del (yield request).headers["date"]

    service.skew_clock(-3600)
    story = working()
    story.delegate().finish()
    story.say("Delegated.")
    story.end_turn()
    session = service.add(story, played=3)
    wait = in_background(gives_up, session, service, timeout=60, grace="10m", auth=DropsDate())
    until_attached(service)
    session.play()
    assert wait.result().reason == "report_due"


def test_a_deletion_in_mid_history_is_not_judged_by_the_first_page(service):
    story = finished()
    for _ in range(250):
        story.turn()
    session = service.add(story)
    service.inject("rate_limit", "events", after=1, retry_after=25)
    wait = in_background(donewatch.wait, session.id, **service.access)
    until(lambda: len(asked(service, "events")) > 1)
    session.delete()
    assert (wait.result().state, wait.result().reason) == ("terminated", "deleted")


def test_status_sees_an_answer_that_only_the_childs_own_list_shows(service):
    story, _, thread = with_open_run()
    call = thread.ask()
    thread.hold()
    thread.think()
    session = service.add(story, cross_post_answers=False)
    donewatch.allow(session.id, call, **service.access)
    assert donewatch.status(session.id, **service.access).state == "working"


def test_an_interrupt_that_is_still_queued_at_the_idle_gets_a_second_look(service):
    story = working()
    story.say("Halfway.")
    story.event("user.interrupt", processed_at=None)
    story.end_turn()
    assert donewatch.wait(service.add(story).id, **service.access).state == "done"
    assert len(asked(service, "session")) == 3


def test_an_unreadable_idle_is_undetermined_rather_than_a_hang(service):
    story = working()
    story.say("Done.")
    story.event("session.status_idle", stop_reason={"kind": "end_turn"})
    session = service.add(story)
    session.pin(status="idle")
    verdict = donewatch.wait(session.id, **service.access)
    assert (verdict.state, verdict.reason, verdict.unknown) == ("undetermined", "unreadable_event", [])


def test_half_an_emoji_and_an_event_of_32_megabytes_break_nothing(service, tmp_path):
    story = working()
    story.tool("bash", {"command": "cat"}, "cut \ud83d")
    story.tool("read", {}, "x" * 32 * 2**20)
    story.say("Fine \ud83d")
    story.end_turn()
    for played in (4, None):
        session = service.add(story, played=played)
        record = tmp_path / f"{played}.jsonl"
        wait = in_background(donewatch.wait, session.id, record=record)
        until(lambda record=record: (record.exists() and "live" in record.read_text()[-300:]) or wait.done())  # noqa: B023
        session.play()
        assert (wait.result().state, wait.result().events) == ("done", len(story.events))
        assert donewatch.replay(record) == wait.result()


async def test_wait_works_inside_a_running_loop_and_prints_nothing(service, capfd):
    session = service.add(finished())
    assert donewatch.wait(session.id).state == (await donewatch.wait_async(session.id)).state == "done"
    assert capfd.readouterr() == ("", "")


def test_the_library_loads_neither_the_dashboard_nor_the_server_and_leaves_httpx_whole(service):
    program = """
import donewatch, gc, sys
threshold = gc.get_threshold()
assert donewatch.wait(sys.argv[1]).state == "done"
print(sorted({"textual", "starlette", "uvicorn", "rich", "click", "pydantic"} & sys.modules.keys()))
print(gc.isenabled() and gc.get_threshold() == threshold, flush=True)
import httpx
httpx.main(["--help"])
"""
    result = subprocess.run(
        [sys.executable, "-c", program, service.add(finished()).id], capture_output=True, text=True
    )
    assert result.stdout.startswith("[]\nTrue\n")
    assert "HTTPX" in result.stdout


async def test_follow_yields_each_event_once_and_says_done_only_with_the_last(service):
    story = finished()
    story.turn("More.", "More done.")
    session = service.add(story, played=len(story.events) - 4)
    updates = []
    async for update in donewatch.follow(session.id, **service.access):
        updates.append(update)
        if len(updates) == 3:
            await asyncio.to_thread(session.play)
    assert [update.event.id for update in updates if update.event] == [
        event["id"] for event in session.events
    ]
    assert [update.verdict.state for update in updates] == ["working"] * (len(updates) - 1) + ["done"]
    assert next(u.event for u in updates if u.event.type == "agent.tool_use").input == {"command": "make"}


async def test_leaving_follow_closes_the_stream(service):
    updates = donewatch.follow(service.add(working()).id, **service.access)
    assert (await anext(updates)).verdict.state == "working"
    await updates.aclose()
    await asyncio.to_thread(until, lambda: service.open_streams == 0)


def test_ones_own_auth_and_headers_are_sent(service, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    def sign(request):
        request.headers["authorization"] = f"Bearer {service.api_key}"
        return request

    headers = {"x-team": "legal", "anthropic-beta": "oauth-2025-04-20"}
    session = service.add(finished())
    donewatch.wait(session.id, auth=httpx.FunctionAuth(sign), headers=headers, workspace="wrkspc_1")
    for request in service.requests:
        assert (request.headers["x-team"], request.headers["anthropic-workspace-id"]) == ("legal", "wrkspc_1")
        assert request.headers["anthropic-beta"] == "managed-agents-2026-04-01,oauth-2025-04-20"


@pytest.mark.parametrize(
    "options",
    [
        *({"timeout": -1}, {"timeout": "soon"}, {"fail_on": "tread_failed"}, {"recheck": 0}),
        *({"expect": "a.json"}, {"send": " "}, {"send": "Hi", "after": "sevt_1"}),
        *({"max_cost": "1.234"}, {"stop_on": "error"}, {"tools": {"a": 1}}),
    ],
)
def test_wrong_options_are_refused_before_any_request(service, options):
    with pytest.raises(donewatch.UsageError):
        donewatch.wait(service.add(Story()).id, **options)
    assert not service.requests
