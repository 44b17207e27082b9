from itertools import islice

import httpx
import pytest

from donewatch.testing import Simulator, Story


@pytest.fixture
def live(simulator, caplog):
    story = Story()
    story.turn()
    yield simulator.add(story, played=2)
    assert not caplog.get_records("call"), "a fault made the server log"


def read_until_broken(stream):
    chunks = []
    with pytest.raises(httpx.RemoteProtocolError):
        for chunk in stream.iter_bytes():
            chunks.append(chunk)
    return b"".join(chunks)


def test_a_fault_is_aimed_and_counted(simulator, http, live):
    other = simulator.add(Story())
    fault = simulator.inject("status", "events", session=live, status=529, times=2, after=1)

    assert http.page(other).status_code == 200
    assert http.page(live, "threads").status_code == 200
    assert [http.page(live).status_code for _ in range(4)] == [200, 529, 529, 200]
    assert fault.hits == 2


def test_a_misspelt_fault_is_refused(simulator):
    with pytest.raises(ValueError, match="cut_frame"):
        simulator.inject("cut_farme")


@pytest.mark.parametrize(
    ("kind", "status", "header", "value"),
    [
        ("rate_limit", 429, "retry-after", "1"),
        ("html", 502, "content-type", "text/html"),
        ("redirect", 307, "location", "/elsewhere/v1/sessions/"),
        ("status", 500, "content-type", "application/json"),
    ],
)
def test_a_stream_can_be_refused(simulator, http, live, kind, status, header, value):
    simulator.inject(kind, "stream")
    reply = http.page(live, "events/stream")

    assert reply.status_code == status
    assert value in reply.headers[header]


@pytest.mark.parametrize("kind", ["drop", "cut_body"])
def test_a_reply_can_break_off(simulator, http, live, kind):
    simulator.inject(kind)
    with pytest.raises(httpx.RemoteProtocolError):
        http.page(live)
    assert len(http.listed(live)) == 2


def test_a_request_can_hang(simulator, http, live):
    simulator.inject("hang")
    with pytest.raises(httpx.ReadTimeout):
        http.get(f"/v1/sessions/{live.id}", timeout=0.1)


def test_a_send_can_be_applied_though_its_reply_is_lost(simulator, http, live):
    simulator.inject("status", "send", status=503)
    simulator.inject("lost_reply")

    assert http.tell(live).status_code == 503
    assert not live.received
    with pytest.raises(httpx.RemoteProtocolError):
        http.tell(live)
    assert http.types(live)[-1] == "user.message"


def test_a_cursor_can_repeat(simulator, http, live):
    simulator.inject("repeat_cursor", times=None)
    cursor = http.page(live).json()["next_page"]

    assert http.page(live, page=cursor).json()["next_page"] == cursor
    simulator.clear_faults()
    assert len(http.listed(live)) == 2


@pytest.mark.parametrize(("kind", "name"), [("reject_types", "types[]"), ("reject_limit", "limit")])
def test_a_parameter_can_be_rejected(simulator, http, live, kind, name):
    simulator.inject(kind)

    assert http.page(live).status_code == 200
    assert http.page(live, **{name: "5"}).status_code == 400


@pytest.mark.parametrize(("kind", "is_torn"), [("cut", False), ("cut_frame", True)])
def test_a_stream_can_be_cut_after_any_event(simulator, http, live, kind, is_torn):
    simulator.inject(kind, after=1)
    with http.listen(live) as stream:
        live.play()
        body = read_until_broken(stream)

    assert body.count(b"}\n\n") == 1
    assert body.endswith(b"\n\n") is not is_torn


@pytest.mark.parametrize(("kind", "types"), [("close", []), ("error_frame", ["error"])])
def test_a_fault_ends_a_stream_that_is_already_open(simulator, http, live, kind, types):
    with http.listen(live) as stream:
        simulator.inject(kind)
        assert [each["type"] for each in http.frames(stream)] == types


def test_a_half_open_stream_sends_nothing_more(simulator, http, live):
    simulator.inject("half_open")
    with http.listen(live, timeout=httpx.Timeout(5, read=0.3)) as stream, pytest.raises(httpx.ReadTimeout):
        live.play()
        http.frames(stream, 1)


def test_a_stream_can_send_only_heartbeats(connect):
    story = Story()
    story.turn()
    with Simulator(heartbeat=0.01) as simulator, connect(simulator) as http:
        live = simulator.add(story, played=0)
        simulator.inject("heartbeats_only")
        with http.listen(live) as stream:
            live.play()
            assert set(islice(stream.iter_lines(), 8)) == {": connected", ": heartbeat", ""}


def test_a_line_can_be_endless(simulator, http, live):
    simulator.inject("endless_line")
    with http.listen(live) as stream:
        body = b"".join(islice(stream.iter_bytes(), 100))

    assert len(body.rpartition(b"\n")[2]) > 500_000


def test_a_stream_can_repeat_events_and_history_and_still_be_closed(simulator, http, live):
    simulator.inject("replay_history")
    simulator.inject("duplicates")
    simulator.inject("close", after=3)
    with http.listen(live) as stream:
        live.play()
        assert http.frames(stream) == [event for event in live.events[:3] for _ in range(2)]


def test_the_list_can_lag_the_stream(simulator, http, live):
    live.lag_list(60)
    with http.listen(live) as stream:
        live.play()
        assert len(http.frames(stream, 7)) == 7

    assert len(http.listed(live)) == 2
    simulator.skew_clock(61)
    assert len(http.listed(live)) == 9


def test_the_stream_can_lag_the_list(http, live):
    with http.listen(live) as stream:
        with live.stream_paused():
            live.play()
            listed = http.listed(live)
            assert len(listed) == 9
        assert http.frames(stream, 7) == listed[2:]


def test_an_event_can_surface_late_in_its_old_place(simulator, http, live):
    live.surface_late("user.message", 60)
    with http.listen(live) as stream:
        live.play()
        assert http.frames(stream, 1)[0]["type"] == "span.model_request_start"

    assert "user.message" not in http.types(live)
    simulator.skew_clock(61)
    assert http.types(live)[2] == "user.message"
