"""Under each fault, through a real socket: the right verdict or `undetermined`, and no flood of requests."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import pytest
from support import asked, finished, in_background, until, until_attached, working

import donewatch

SURVIVED = {
    "a cut": ("cut", None, {"after": 2}),
    "a cut in mid-frame": ("cut_frame", None, {"after": 2}),
    "a clean close": ("close", None, {"after": 1}),
    "a stream that always closes": ("close", None, {"times": None}),
    "an error frame": ("error_frame", None, {"after": 2}),
    "only heartbeats": ("heartbeats_only", None, {"times": None}),
    "a half-open socket": ("half_open", None, {"after": 1}),
    "duplicates": ("duplicates", None, {}),
    "a stream that replays": ("replay_history", None, {}),
    "a refused stream": ("status", "stream", {"status": 503, "times": None}),
    "a forbidden stream": ("status", "stream", {"status": 403, "times": None}),
    "a stream that never answers": ("hang", "stream", {}),
    "a cut in mid-page": ("cut_body", "events", {"times": 2}),
    "a dropped request": ("drop", "session", {"times": 2}),
    "429": ("rate_limit", "events", {"retry_after": 2, "times": 2}),
    "5xx": ("status", None, {"status": 529, "times": 4}),
    "a proxy's error page": ("html", "events", {"times": 2}),
    "a proxy's page with 200": ("html", "events", {"status": 200, "times": 2}),
    "a proxy's 404, which is no deletion": ("html", "session", {"status": 404, "after": 1}),
    "a refused type filter": ("reject_types", "events", {"times": None}),
    "a refused limit": ("reject_limit", "events", {"times": None}),
}


@pytest.mark.parametrize(("kind", "route", "how"), SURVIVED.values(), ids=SURVIVED)
def test_the_verdict_survives(service, kind, route, how):
    session = service.add(finished(), played=4)
    fault = service.inject(kind, route, **how)
    wait = in_background(donewatch.wait, session.id, recheck=10, **service.access)
    until(lambda: any(request.status == 200 for request in asked(service, "events")))
    session.play()
    assert (wait.result().state, wait.result().events) == ("done", len(session.events))
    assert fault.hits
    assert len(service.requests) < 40


@pytest.mark.parametrize(
    ("kind", "route", "how", "cause"),
    [
        ("repeat_cursor", None, {"times": None}, "cursor repeats"),
        ("redirect", None, {"times": None, "headers": {"location": "/elsewhere"}}, "redirects"),
        ("endless_line", None, {}, "larger than the limit"),
        ("status", None, {"status": 401, "times": None}, "key was refused"),
        ("status", None, {"status": 500, "times": None}, "gave up"),
        ("status", "events", {"status": 500, "headers": {"x-should-retry": "false"}}, "HTTP 500"),
        ("html", None, {"status": 200, "times": None}, "not the service"),
    ],
)
def test_what_cannot_be_survived_is_undetermined_with_its_cause(service, kind, route, how, cause):
    session = service.add(working())
    service.inject(kind, route, **how)
    with pytest.raises(donewatch.Undetermined, match=cause) as raised:
        donewatch.wait(session.id, **service.access)
    assert raised.value.verdict.state == "undetermined"
    assert len(service.requests) < 15
    assert all("elsewhere" not in request.path for request in service.requests)


def test_retry_after_is_honoured(service):
    service.inject("rate_limit", "events", retry_after=8)
    assert donewatch.wait(service.add(finished()).id, **service.access).state == "done"
    refused, retried = asked(service, "events")
    assert retried.time - refused.time >= 7.9


def test_a_long_outage_is_outlasted_once_contact_was_made(service):
    session = service.add(finished(), played=4)
    wait = in_background(donewatch.wait, session.id, **service.access)
    until_attached(service)
    outage = service.inject("status", status=503, times=None)
    service.inject("cut")
    until(lambda: outage.hits > 9)
    session.play()
    outage.clear()
    assert (wait.result().state, wait.result().events) == ("done", len(session.events))


@pytest.mark.parametrize("kind", ["hang", "drop"])
def test_a_time_limit_with_contact_lost_is_undetermined(service, kind):
    wait = in_background(donewatch.wait, service.add(working()).id, timeout=40, **service.access)
    until_attached(service)
    service.inject(kind, times=None)
    assert isinstance(wait.exception(), donewatch.ContactError)
    assert wait.exception().verdict.last_known_state == "working"


def test_events_that_a_lagging_list_hid_at_the_start_are_found_before_the_verdict(service):
    story = finished()
    for _ in range(120):
        story.turn()
    session = service.add(story, played=0)
    session.lag_list(3)
    session.play(9)
    wait = in_background(donewatch.wait, session.id, **service.access)
    until_attached(service)
    with session.stream_paused():
        session.play()
    assert (wait.result().state, wait.result().events) == ("done", len(story.events))


def test_a_runs_start_that_surfaces_late_overturns_the_idle(service):
    session = service.add(working())
    session.surface_late("workflow_run.created", 0)
    session.pin(status="idle")
    wait = in_background(donewatch.wait, session.id, timeout=40, **service.access)
    until_attached(service)
    with session.script() as story:
        story.event("workflow_run.created", workflow_run_id="wrun_late", name="Late", phases=[])
        for _ in range(150):
            story.say("Still here.")
        story.idle()
    assert [run.name for run in wait.exception().verdict.runs] == ["Late"]


def test_a_reconnect_costs_the_gap_and_not_the_history(service):
    story = working()
    for _ in range(2000):
        story.tool()
    story.say("Done.")
    story.end_turn()
    session = service.add(story, played=len(story.events) - 20)
    service.inject("cut", after=2)
    wait = in_background(donewatch.wait, session.id, **service.access)
    until(lambda: sum(bool(request.bytes_sent) for request in asked(service, "events")) >= 8)
    history = asked(service, "events")
    session.play()
    assert wait.result().events == len(story.events)
    gap = asked(service, "events")[len(history) :]
    assert sum(request.bytes_sent for request in gap) < sum(request.bytes_sent for request in history) / 8


def test_a_monthly_spend_cap_ends_the_wait_since_no_retry_clears_it(service):
    wait = in_background(donewatch.wait, service.add(working()).id, **service.access)
    until_attached(service)
    service.inject("spend_cap", times=None)
    error = wait.exception(60)
    assert ("monthly spend limit" in str(error), error.verdict.last_known_state) == (True, "working")


def test_ever_new_cursors_to_the_same_page_are_a_fault_too():
    story = finished()

    class Circular(BaseHTTPRequestHandler):
        def do_GET(self):
            page = {"data": story.events, "next_page": uuid4().hex}
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps(page if "/events" in self.path else story.session).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Circular) as server:
        in_background(server.serve_forever, 0.01)
        with pytest.raises(donewatch.ContactError, match="do not end"):
            donewatch.status("sesn_1", base_url=f"http://127.0.0.1:{server.server_port}", api_key="any")
        server.shutdown()
