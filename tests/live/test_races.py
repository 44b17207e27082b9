"""Time passes between any two requests, and the session does not stand still meanwhile."""

import asyncio
import threading

import pytest
from support import asked, finished, in_background, sent, until, until_attached, with_open_run, working

import donewatch
from donewatch.clock import Clock
from donewatch.testing import Simulator


def lose_another_turn(session):
    with session.script() as story:
        story.user("One more thing.")
        story.fail()


def test_a_list_that_has_aged_during_an_outage_confirms_nothing(service):
    session = service.add(finished())
    service.inject("heartbeats_only", times=None)
    service.inject("status", "session", after=1, status=503, retry_after=20)
    wait = in_background(donewatch.wait, session.id, **service.access)
    until(lambda: len(asked(service, "session")) == 2)
    lose_another_turn(session)
    assert wait.result().state == "failed"


def test_work_that_a_dead_stream_hid_during_the_checks_is_found(service, tmp_path):
    session, started, gate = service.add(finished()), tmp_path / "started", tmp_path / "gate"
    service.inject("heartbeats_only", times=None)
    check = f"touch {started}; until [ -e {gate} ]; do sleep 0.02; done; sleep 0.2"
    wait = in_background(donewatch.wait, session.id, verify=check, **service.access)
    until(started.exists)
    lose_another_turn(session)
    gate.touch()
    assert wait.result().state == "failed"


def test_work_that_begins_while_threads_are_recorded_is_waited_for(service, tmp_path):
    story, run, thread = with_open_run()
    thread.finish("Reviewed.")
    run.end()
    story.say("Done.")
    story.end_turn()
    session = service.add(story)
    service.inject("status", "thread_events", status=503, retry_after=20)
    wait = in_background(donewatch.wait, session.id, record=tmp_path / "r", threads=True, **service.access)
    until(lambda: asked(service, "thread_events"))
    lose_another_turn(session)
    assert wait.result().state == "failed"


def test_a_gap_that_the_list_is_slow_to_fill_holds_up_done(service):
    session = service.add(working())
    session.lag_list(11)
    with session.script() as story:
        story.start_run("Audit").end("error")
    wait = in_background(donewatch.wait, session.id, **service.access)
    until_attached(service)
    with session.script() as story:
        story.say("It did not work.")
        story.end_turn()
    assert wait.result().state == "failed"


def test_a_result_goes_out_while_every_stream_ends_at_once(service):
    story = working()
    story.custom_tool("lookup")
    story.hold()
    story.say("Done.")
    story.end_turn()
    service.inject("error_frame", times=None)
    session, tools = (
        service.add(story),
        {"lookup": lambda _: until(lambda: len(asked(service, "stream")) > 3)},
    )
    assert donewatch.wait(session.id, tools=tools, **service.access).state == "done"
    assert sent(session) == ["user.custom_tool_result"]


def test_a_callbacks_own_timeout_is_not_the_waits_time_limit(service):
    story = working()
    story.ask()
    session = service.add(story)

    async def confirm(call):
        await asyncio.wait_for(asyncio.Event().wait(), 0)

    with pytest.raises(TimeoutError) as raised:
        donewatch.wait(session.id, confirm=confirm, timeout="1h", stop_on="timeout", **service.access)
    assert (raised.type, sent(session)) == (TimeoutError, [])


def test_a_service_that_answers_all_through_the_last_look_is_not_out_of_contact():
    clock = Clock(speed=25)
    with Simulator(clock=clock, latency=7) as slow:
        session = slow.add(finished())
        session.pin(status="running")
        with pytest.raises(donewatch.WaitTimeout):
            donewatch.wait(session.id, timeout=50, base_url=slow.url, api_key="any", clock=clock)


@pytest.mark.parametrize("act", [donewatch.stop, lambda *ids, **how: donewatch.wait(*ids, send="Go.", **how)])
def test_a_long_retry_after_does_not_outlast_a_time_limit(service, act):
    session = service.add(working())
    service.inject("rate_limit", "stream", retry_after=3000)
    with pytest.raises(donewatch.ContactError, match="time"):
        act(session.id, timeout=3, **service.access)
    assert not session.received


def test_a_sync_call_inside_a_loop_whose_reads_are_queued_gets_its_turn(service):
    access = {"clock": service.access["clock"], "max_reads_per_minute": 40}
    ids, is_over = [service.add(finished()).id for _ in range(10)], threading.Event()

    async def watch():
        async with donewatch.Watcher(**access) as watcher:
            for session_id in ids:
                watcher.add(session_id)
            await asyncio.to_thread(until, lambda: len(service.requests) >= 20)
            assert donewatch.list_sessions(**access)
            is_over.set()

    in_background(asyncio.run, watch())
    assert is_over.wait(30)
