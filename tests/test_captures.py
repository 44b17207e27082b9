"""Real traffic, which is other people's and so is not in this repository. Without it these tests skip."""

import json
from math import inf
from pathlib import Path

import pytest

import donewatch
from donewatch.events.catalogue import MODELS, parse_event
from donewatch.recording.reader import read_records

CAPTURES = Path(__file__).resolve().parents[2] / "shared" / "captures"

if not CAPTURES.is_dir():
    pytest.skip("the captures are not on this machine", allow_module_level=True)

LABELS = json.loads((CAPTURES / "expected.json").read_text())
FILES = sorted({label["file"] for label in LABELS})


def events_in(name):
    records = read_records(CAPTURES / name)
    return [record for record in records if not record["type"].startswith("donewatch.")]


@pytest.mark.parametrize("label", LABELS, ids=lambda label: f"{label['file']}:{label.get('first', 'all')}")
def test_every_label_holds(label, tmp_path):
    path = CAPTURES / label["file"]
    if "first" in label:
        path = tmp_path / "prefix.json"
        path.write_text(json.dumps(events_in(label["file"])[: label["first"]]))
    verdict = donewatch.replay(path)
    assert verdict.state == label["state"]
    assert sorted({warning.kind for warning in verdict.warnings}) == label["warnings"]


@pytest.mark.parametrize("name", FILES)
def test_no_prefix_is_done_in_mid_turn(name):
    tracker = donewatch.Tracker()
    for count, event in enumerate(events_in(name), 1):
        tracker.feed(event)
        ends_turn = event["type"] == "session.status_idle" and event["stop_reason"]["type"] == "end_turn"
        assert ends_turn or tracker.verdict(inf).state != "done", f"after {count} events"


@pytest.mark.parametrize("name", FILES)
def test_every_event_fits_its_model(name):
    events = events_in(name)
    assert events
    assert [type(parse_event(event)) for event in events] == [MODELS[event["type"]] for event in events]
