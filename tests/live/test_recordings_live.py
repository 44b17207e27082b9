"""Every recording, played live with the stream cut after each event, and recorded again."""

import asyncio
import time

import pytest
from support import RECORDINGS, in_background, lines_of, recording_index, until

import donewatch
from donewatch.clock import Clock
from donewatch.testing import Simulator, Story

INDEX = recording_index()


def test_the_index_names_every_recording():
    assert sorted(name for name, _, _ in INDEX) == sorted(path.name for path in RECORDINGS.glob("*.jsonl"))


@pytest.mark.parametrize(("name", "state", "warnings"), INDEX, ids=[name for name, _, _ in INDEX])
def test_each_recording_has_the_verdict_that_its_index_gives(name, state, warnings):
    verdict = donewatch.replay(RECORDINGS / name)
    assert (verdict.state, {warning.kind for warning in verdict.warnings}) == (state, warnings)


@pytest.mark.parametrize("name", [name for name, _, _ in INDEX])
def test_a_cut_after_every_event_changes_nothing_and_the_recording_replays_as_live(name, tmp_path):
    expected, record = donewatch.replay(RECORDINGS / name), tmp_path / name
    clock = Clock(speed=100)
    with Simulator(clock=clock) as service:
        session = service.add(Story.from_records(lines_of(RECORDINGS / name)), played=0)
        cut = service.inject("cut", after=1, times=None)
        access = {"base_url": service.url, "api_key": service.api_key, "clock": clock}
        # We play far more slowly than the service works, so no grace may run out between two events.
        slack = {"grace": "1d", "stall_timeout": "1d", "max_reads_per_minute": 10**6}
        wait = in_background(_verdict_once_played, session, expected, record=record, **slack, **access)
        while session.remaining and not wait.done():
            until(lambda: service.open_streams or wait.done())
            session.play(1 if expected.events < 100 else 97)
            time.sleep(0.001)
        live = wait.result()
    assert (live.state, live.events, live.runs) == (expected.state, expected.events, expected.runs)
    assert [warning.id for warning in live.warnings] == [warning.id for warning in expected.warnings]
    assert live.final_message == expected.final_message
    assert cut.hits > 1
    assert donewatch.replay(record) == live


def _verdict_once_played(session, expected, **options):
    async def follow():
        async with donewatch.Watcher(**options) as watcher:
            watcher.add(session.id)
            while session.remaining or watcher.verdicts()[session.id].events < expected.events:
                await asyncio.sleep(0.01)
            if expected.state != "blocked":
                return await anext(watcher.as_completed())
        return donewatch.replay(options["record"])

    return asyncio.run(follow())
