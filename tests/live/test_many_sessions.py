"""Many sessions in one process share one read budget, and none harms another."""

import asyncio

import pytest
from support import asked, finished, until, working

import donewatch


async def test_sessions_come_and_go_and_each_verdict_arrives_as_it_is_reached(service):
    quick, slow, hung, dropped = (
        service.add(story) for story in (finished(), working(), working(), working())
    )
    service.inject("hang", session=hung, times=None)
    async with donewatch.Watcher(**service.access) as watcher:
        for session_id in (hung.id, slow.id, quick.id, dropped.id, "sesn_unknown"):
            watcher.add(session_id)
        verdicts = watcher.as_completed()
        first = {
            verdict.session_id: verdict.state for verdict in (await anext(verdicts), await anext(verdicts))
        }
        assert first == {quick.id: "done", "sesn_unknown": "undetermined"}

        watcher.remove(dropped.id)
        watcher.remove(hung.id)
        watcher.add(service.add(working(session_id="sesn_late")).id, timeout=1)
        with slow.script() as story:
            story.fail("billing_error")
        assert {verdict.session_id: verdict.state async for verdict in verdicts} == {
            slow.id: "failed",
            "sesn_late": "working",
        }
    await asyncio.to_thread(until, lambda: service.open_streams == 0)
    assert not dropped.received


async def test_no_minute_holds_more_reads_than_the_budget(service):
    async with donewatch.Watcher(clock=service.access["clock"], max_reads_per_minute=60) as watcher:
        for _ in range(20):
            watcher.add(service.add(finished()).id)
        assert [verdict.state async for verdict in watcher.as_completed()] == ["done"] * 20
    times = sorted(request.time for request in service.requests)
    # A request arrives a little after its read is granted, which the fast clock magnifies.
    assert len(times) > 60
    assert all(later - earlier > 45 for earlier, later in zip(times, times[60:], strict=False))


async def test_confirming_goes_ahead_of_routine_rechecks(service):
    sessions = [service.add(working()) for _ in range(10)]
    async with donewatch.Watcher(
        clock=service.access["clock"], max_reads_per_minute=100, recheck=0.1
    ) as watcher:
        for session in sessions:
            watcher.add(session.id)
        await asyncio.to_thread(until, lambda: len(service.requests) > 60)
        with sessions[0].script() as story:
            story.say("Done.")
            story.end_turn()
        before = len(service.requests)
        assert (await anext(watcher.as_completed())).state == "done"
        others = [request for request in service.requests[before:] if sessions[0].id not in request.path]
    assert len(others) < 9


async def test_a_429_slows_every_session(service):
    service.inject("rate_limit", "session", retry_after=40)
    async with donewatch.Watcher(**service.access) as watcher:
        watcher.add(service.add(working()).id)
        await anext(watcher.as_completed())
        watcher.add(service.add(finished()).id)
        assert (await anext(watcher.as_completed())).state == "done"
    limited, *later = asked(service, "session")
    assert min(request.time for request in later) - limited.time >= 39


async def test_a_watchers_sessions_cannot_have_keys_of_their_own(service):
    async with donewatch.Watcher() as watcher:
        with pytest.raises(donewatch.UsageError, match="api_key"):
            watcher.add("sesn_1", api_key="another")


async def test_a_message_for_a_session_that_is_still_waited_on_is_refused_rather_than_dropped(service):
    session = service.add(finished())
    async with donewatch.Watcher(**service.access) as watcher:
        watcher.add(session.id)
        with pytest.raises(donewatch.UsageError, match="still waited on"):
            watcher.add(session.id, send="More.")
        await anext(watcher.as_completed())
        watcher.add(session.id, send="More.")
        assert (await anext(watcher.as_completed())).events > len(finished().events)
