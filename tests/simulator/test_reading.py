import time
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

import pytest

from donewatch.clock import Clock
from donewatch.testing import Simulator, Story


def turns(count=1, **settings):
    story = Story(**settings)
    for _ in range(count):
        story.turn()
    return story


def ids(events):
    return [event["id"] for event in events]


def stamp(event):
    return datetime.fromisoformat(event["processed_at"])


@pytest.mark.parametrize("order", ["asc", "desc"])
@pytest.mark.parametrize("limit", [1, 4, 28, 1000])
def test_pages_give_every_event_once_with_queued_input_at_the_tail(simulator, http, order, limit):
    story = turns(3)
    story.queue("Later.")
    live = simulator.add(story)

    assert (
        ids(http.listed(live, order=order, limit=limit)) == ids(story.events)[:: 1 if order == "asc" else -1]
    )


def test_filters_pick_by_type_and_by_stamp(simulator, http):
    story = turns(3)
    story.queue("Later.")
    live = simulator.add(story)
    events = live.events
    middle = events[10]["processed_at"]

    assert http.types(live, limit=2, **{"types[]": ["user.message", "session.status_idle"]}) == [
        *["user.message", "session.status_idle"] * 3,
        "user.message",
    ]
    assert http.listed(live, **{"created_at[gte]": middle}) == events[10:-1]
    assert http.listed(live, **{"created_at[gt]": middle}) == events[11:-1]
    assert http.listed(live, **{"created_at[lte]": middle}) == events[:11]
    assert http.listed(live, **{"created_at[lt]": middle}) == events[:10]
    live.behaviour.queued_in_filtered_lists = True
    assert http.listed(live, **{"created_at[gte]": middle}) == events[10:]


def test_an_event_with_an_older_stamp_keeps_its_place_in_the_list_and_in_time(simulator, http):
    story = turns()
    older = datetime.fromisoformat(story.events[3]["processed_at"]) + timedelta(seconds=0.3)
    late = story.event("agent.thinking", processed_at=older.isoformat())
    live = simulator.add(Story.from_records(story.events))
    events = http.listed(live)

    assert events[-1]["id"] == late
    assert stamp(events[3]) < stamp(events[-1]) < stamp(events[4])
    assert late not in ids(http.listed(live, **{"created_at[gte]": events[4]["processed_at"]}))


def test_a_cursor_is_good_for_one_list_in_one_order(simulator, http):
    live, other = simulator.add(turns()), simulator.add(turns())
    cursor = http.page(live, limit=2).json()["next_page"]

    assert http.page(other, page=cursor).status_code == 400
    assert http.page(live, page=cursor, order="desc").status_code == 400


@pytest.mark.parametrize(
    "params", [{"limit": 1001}, {"limit": "x"}, {"order": "up"}, {"page": "é"}, {"created_at[gt]": "soon"}]
)
def test_a_bad_parameter_gets_an_error_body(simulator, http, params):
    reply = http.page(simulator.add(turns()), **params)

    assert reply.status_code == 400
    assert reply.json()["error"]["type"] == "invalid_request_error"
    assert reply.json()["request_id"] == reply.headers["request-id"]


def test_credentials_version_and_beta_flag_are_checked(connect):
    with Simulator(api_key="right") as simulator, connect(simulator) as http:
        path = f"/v1/sessions/{simulator.add(turns()).id}"
        assert http.get(path).status_code == 401
        http.headers["x-api-key"] = "right"
        assert http.get(path).status_code == 200
        assert http.get(path, headers={"anthropic-version": "1999"}).status_code == 400
        assert http.get(path + "/threads", headers={"anthropic-beta": "other"}).status_code == 404
        assert http.get("/v1/sessions/sesn_unknown").status_code == 404
        assert http.get("/v2").json()["error"]["type"] == "not_found_error"
        assert [each.status for each in simulator.requests] == [401, 200, 400, 404, 404, 404]


def test_what_is_played_happened_just_now_unless_stamps_are_kept(simulator, http):
    story = turns(2)
    live = simulator.add(story, played=9)

    assert ids(live.events) == ids(story.events[:9])
    assert abs(stamp(live.events[-1]) - datetime.now(UTC)) < timedelta(seconds=2)
    for _ in range(9):
        live.play(1)
    times = [stamp(event) for event in live.events]
    assert times == sorted(set(times))
    assert times[12] - times[11] == timedelta(microseconds=1)
    assert http.listed(simulator.add(story, keep_stamps=True)) == story.events


def test_the_date_header_follows_the_clock_and_its_skew(simulator, http):
    simulator.skew_clock(3600)
    live = simulator.add(turns())
    date = parsedate_to_datetime(http.page(live).headers["date"])

    assert abs(date - datetime.now(UTC) - timedelta(hours=1)) < timedelta(seconds=3)
    assert abs(date - stamp(live.events[-1])) < timedelta(seconds=3)


def test_a_stream_has_real_framing_and_no_history(simulator, http):
    live = simulator.add(turns(2), played=9)
    with http.listen(live) as stream:
        assert simulator.open_streams == 1
        live.play(1)
        live.delete()
        body = stream.read()

    opening, first, last, _ = body.split(b"\n\n")
    assert opening == b": connected"
    assert first.startswith(b'event: message\ndata: {"id":"sevt_')
    assert b'"session.deleted"' in last
    assert http.page(live).status_code == 404


def test_a_paced_story_sends_previews_to_those_who_ask(simulator, http):
    story = Story()
    story.turn(reply="Nine invoices are overdue.")
    live = simulator.add(story, played=4)
    with http.listen(live, params={"event_deltas[]": "agent.message"}) as asking, http.listen(live) as plain:
        live.play(speed=20)
        start, *deltas, message = http.frames(asking, 6)
        assert http.frames(plain, 1) == [message]

    assert start == {"type": "event_start", "event": {"type": "agent.message", "id": message["id"]}}
    assert "".join(each["delta"]["content"]["text"] for each in deltas) == "Nine invoices are overdue."


def test_pacing_follows_the_stamps_on_the_simulators_clock():
    story = turns()
    story.wait(100)
    story.turn()
    with Simulator(Clock(speed=1000)) as simulator:
        live = simulator.add(story, played=9)
        live.play(speed=1)
        live.wait_until_played()

    assert stamp(live.events[-1]) - stamp(live.events[8]) >= timedelta(seconds=100)


def test_stopping_does_not_wait_for_open_streams_and_logs_nothing(connect, caplog):
    with Simulator() as simulator:
        http = connect(simulator)
        stream = http.send(
            http.build_request("GET", f"/v1/sessions/{simulator.add(turns()).id}/events/stream"), stream=True
        )
        started = time.monotonic()
    assert time.monotonic() - started < 1
    assert simulator.open_streams == 0
    assert not caplog.records
    stream.close()
    http.close()


def test_sessions_are_listed_newest_first_with_filters(simulator, http):
    idle, running, archived = (simulator.add(turns(), played) for played in (None, 3, 0))
    archived.archive()

    def listed(**params):
        return ids(http.get("/v1/sessions", params=params).json()["data"])

    assert listed() == [running.id, idle.id]
    assert listed(**{"statuses[]": "running"}) == [running.id]
    assert listed(include_archived=True, order="asc") == [idle.id, running.id, archived.id]
    assert listed(page=http.get("/v1/sessions?limit=1").json()["next_page"]) == [idle.id]


def test_a_thread_has_its_own_list_and_stream(simulator, http):
    story = Story()
    story.user()
    child = story.start_run().thread("Read chapter 1.", model="claude-haiku-5-5")
    live = simulator.add(story)

    (_, thread) = http.listed(live, "threads", limit=1)
    assert thread["agent"]["model"]["id"] == "claude-haiku-5-5"
    assert ids(http.listed(live, f"threads/{child.id}/events")) == ids(child.events)
    assert http.listed(live, f"threads/{story.primary_id}/events") == live.events
    with http.listen(live, f"threads/{child.id}/stream") as stream:
        with live.script() as more:
            said = more.children[0].say("Read.")
        assert ids(http.frames(stream, 1)) == [said]
    assert said not in ids(live.events)


def test_outputs_can_repeat_a_name_and_be_listed_late(simulator, http):
    story = turns()
    first = story.output("../a.txt", "one")
    story.output("../a.txt", "two", listed_after=60)
    params = {"scope_id": simulator.add(story).id}

    assert ids(http.get("/v1/files", params=params).json()["data"]) == [first]
    simulator.skew_clock(61)
    assert [each["filename"] for each in http.get("/v1/files", params=params).json()["data"]] == [
        "../a.txt"
    ] * 2
    assert http.get(f"/v1/files/{first}/content").content == b"one"


def test_the_object_can_disagree_with_the_events(simulator, http):
    live = simulator.add(turns(), played=5)
    live.spend(1.5)
    assert http.session(live)["usage"]["list_cost"]["amount"] == "150"
    assert len(live.events) == 5

    live.lag_status(60)
    live.play()
    assert http.session(live)["status"] == "running"
    simulator.skew_clock(61)
    assert http.session(live)["status"] == "idle"
    assert live.events[-2]["usage"]["list_cost"]["amount"] == "150"
    live.pin(status="rescheduling")
    assert http.session(live)["status"] == "rescheduling"


def test_malformed_events_and_half_an_emoji_are_served_as_written(simulator, http):
    story = Story()
    story.say("cut \ud83d")
    story.event("session.status_idle", stop_reason=7, processed_at="soon")

    *_, message, _, idle = http.listed(simulator.add(story))
    assert message["content"][0]["text"] == "cut \ud83d"
    assert (idle["stop_reason"], idle["processed_at"]) == (7, "soon")


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_the_session_list_pages_both_ways_while_older_sessions_appear(simulator, http, order):
    added = [simulator.add(Story()).id for _ in range(5)][:: 1 if order == "asc" else -1]

    def page(**params):
        return http.get("/v1/sessions", params={"limit": 2, "order": order} | params).json()

    first = page()
    simulator.add(turns())
    second = page(page=first["next_page"])

    assert "prev_page" not in first
    assert ids(first["data"] + second["data"]) == added[:4]
    assert ids(page(page=second["prev_page"])["data"]) == added[:2]
    moved = page(page=first["next_page"], **{"created_at[lt]": "2020-01-01T00:00:00Z"})
    assert moved["error"]["type"] == "invalid_request_error"


def test_a_version_filters_sessions_only_with_its_agent(simulator, http):
    agent = simulator.add(Story()).session["agent"]

    assert len(http.get("/v1/sessions?agent_version=9").json()["data"]) == 1
    assert http.get(f"/v1/sessions?agent_version=9&agent_id={agent['id']}").json()["data"] == []


def test_a_status_that_does_not_exist_and_too_many_previews_are_refused(simulator, http):
    live = simulator.add(Story())

    assert http.get("/v1/sessions?statuses[]=rescheduled").status_code == 400
    assert http.page(live, "threads", **{"statuses[]": "done"}).status_code == 400
    with http.listen(live, params={"event_deltas[]": ["agent.message"] * 101}) as stream:
        assert stream.status_code == 400


def test_a_reply_names_the_workspace(simulator, http):
    assert http.get("/v1/sessions").headers["anthropic-workspace-id"].startswith("wrkspc_")


def test_a_thread_has_stats_once_it_has_run_and_usage_once_it_has_stopped(simulator, http):
    story = Story()
    story.user()
    story.spend(0.25)
    story.end_turn()
    live = simulator.add(story, played=0)

    def primary():
        return http.listed(live, "threads")[0]

    assert (primary()["stats"], primary()["usage"]) == (None, None)
    live.play(4)
    assert (bool(primary()["stats"]), primary()["usage"]) == (True, None)
    live.play()
    assert primary()["usage"]["list_cost"]["amount"] == "25"


def test_a_sessions_duration_grows_until_it_ends(simulator, http):
    live = simulator.add(turns())
    simulator.skew_clock(100)
    assert http.session(live)["stats"]["duration_seconds"] > 100

    live.archive()
    simulator.skew_clock(1000)
    assert 100 < http.session(live)["stats"]["duration_seconds"] < 200
