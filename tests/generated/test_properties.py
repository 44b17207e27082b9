"""Generated sessions against the state machine. `DONEWATCH_SESSIONS=10000` runs that many of each."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from itertools import chain

import pytest
from generated.chronicle import SESSION_ID, stamp
from generated.service import FEATURES, generate
from hypothesis import HealthCheck, given, note, settings
from hypothesis import strategies as st

import donewatch
from donewatch.clock import Clock
from donewatch.testing import Simulator, Story

SESSIONS = int(os.environ.get("DONEWATCH_SESSIONS", "300"))
LATER = timedelta(hours=1)

pytestmark = pytest.mark.timeout(120 + SESSIONS)


@st.composite
def features(draw):
    """Leaving features out makes the others meet more often. A failure shrinks to those that it needs."""
    return [feature for feature in FEATURES if draw(st.integers(0, 2))]


def sessions():
    return st.builds(generate, st.integers(0, 2**32), features())


def examples(count):
    checks = list(HealthCheck)
    return settings(
        max_examples=count, derandomize=True, database=None, deadline=None, suppress_health_check=checks
    )


def tracker_of(chronicle, records=()):
    tracker = donewatch.Tracker(SESSION_ID)
    for record in (*chronicle.settings, *records):
        tracker.feed(record)
    return tracker


def prefixes(chronicle, *, with_object):
    tracker = tracker_of(chronicle)
    for count, moment in enumerate(chronicle.moments, 1):
        tracker.feed(moment.record)
        if with_object:
            tracker.feed(moment.session)
        yield count, moment, tracker


@examples(SESSIONS)
@given(sessions())
def test_no_verdict_is_final_while_the_work_goes_on(chronicle):
    views = chain(prefixes(chronicle, with_object=False), prefixes(chronicle, with_object=True))
    for count, moment, tracker in views:
        for now in (moment.time, moment.until):
            verdict = tracker.verdict(now)
            if verdict.state.is_final:
                assert verdict.state == moment.truth, f"{verdict.summary}\n{chronicle.told(count)}"


@examples(SESSIONS)
@given(sessions())
def test_a_session_at_rest_gets_the_right_verdict(chronicle):
    for count, moment, tracker in prefixes(chronicle, with_object=True):
        if not moment.is_due:
            continue
        tracker.verdict(moment.time)  # The first sight of queued input starts its grace.
        verdict = tracker.verdict(moment.time + LATER)
        assert verdict.state == moment.truth, f"{verdict.summary}\n{chronicle.told(count)}"
        assert verdict.blockers or moment.truth not in ("blocked", "budget_reached", "stalled")
        if moment.truth == "done":
            failed = {warning.id for warning in verdict.warnings if warning.kind == "thread_failed"}
            assert failed == moment.failed_threads, chronicle.told(count)
            assert verdict.final_message == moment.final_message, chronicle.told(count)
            assert verdict.unknown == []


def as_delivered(events, random):
    """The same events in any order, some twice, and answers and input also with no stamp or an early one."""
    copies = [*events, *random.choices(events, k=len(events) // 3)]
    for event in events:
        if event["type"].startswith("user.") and "processed_at" in event and random.random() < 0.5:
            early = datetime.fromisoformat(event["processed_at"]) - timedelta(seconds=random.uniform(0.1, 9))
            copies.append(event | {"processed_at": random.choice((None, stamp(early)))})
    return random.sample(copies, len(copies))


@examples(SESSIONS)
@given(sessions(), st.randoms(use_true_random=True))
def test_order_repeats_restamps_and_earlier_verdicts_change_nothing(chronicle, random):
    count = random.choice((len(chronicle.moments), random.randint(1, len(chronicle.moments))))
    records, last = chronicle.records[:count], chronicle.moments[count - 1]
    events = [record for record in records if record["type"] != "session"]
    objects = [record for record in records if record["type"] == "session"]
    note(chronicle.told(count))

    in_order, disordered = tracker_of(chronicle, [*events, *objects]), tracker_of(chronicle)
    for record in (*as_delivered(events, random), *objects):
        disordered.feed(record)
        if random.random() < 0.3:
            disordered.verdict(last.time)

    for now in (last.time, last.time + LATER):
        assert disordered.verdict(now).to_dict() == in_order.verdict(now).to_dict()


@pytest.fixture(scope="module")
def fast_simulator():
    with Simulator(clock=Clock(speed=1000)) as simulator:
        yield simulator


def has_one_ending(chronicle):
    """A wait returns at the first final verdict, and the simulator archives and deletes in its own way."""
    *earlier, last = chronicle.moments
    is_removed = any(record["type"] in ("session", "session.deleted") for record in chronicle.records)
    ends_early = any(moment.truth not in (None, "blocked") for moment in earlier)
    return last.truth != "blocked" and not is_removed and not ends_early


@examples(max(12, SESSIONS // 50))
@given(sessions().filter(has_one_ending), st.randoms(use_true_random=True))
def test_a_live_wait_with_reconnects_and_its_replay_agree_with_the_events(
    fast_simulator, tmp_path_factory, chronicle, random
):
    simulator, last = fast_simulator, chronicle.moments[-1]
    note(chronicle.told())
    story = Story.from_records([*chronicle.settings, *chronicle.records], session_id=SESSION_ID)
    session = simulator.add(story, played=random.randint(1, len(chronicle.moments)), pickup_delay=None)
    simulator.clear_faults()
    fault = random.choice(("cut", "cut_frame", "close", "error_frame"))
    simulator.inject(fault, session=session, after=random.randint(0, 6), times=3)
    recording = tmp_path_factory.mktemp("live") / "run.jsonl"

    options = {"base_url": simulator.url, "api_key": simulator.api_key, "clock": simulator.clock}

    # On this clock a grace lasts 60 ms. Pinned, the session cannot seem over while a busy machine plays it.
    session.pin(status="running")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(donewatch.wait, session.id, record=recording, timeout="24h", **options)
        while session.remaining and not waiting.done():
            if session.open_streams:
                session.play(random.randint(1, 8))
            time.sleep(0.001)
        session.pin()
        live = waiting.result()

    assert live.state == last.truth, live.summary
    assert live.events == len({record["id"] for record in chronicle.records})
    assert donewatch.replay(recording).to_dict() == live.to_dict()
