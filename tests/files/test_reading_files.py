"""However a session was saved, it gives the verdict of the clean file. Damage names its cause and line."""

import json

import pytest
from support import RECORDINGS, command, finished, lines_of, working

import donewatch

STORY = finished("Größe: 契約 🙂\u2028done")
# Real stamps can tie, and then only the list's order says that the idle came last.
EVENTS = [
    event | {"processed_at": STORY.events[min(n, 3)]["processed_at"]} for n, event in enumerate(STORY.events)
]


def jsonl(records, end="\n"):
    return "".join(json.dumps(record, ensure_ascii=False) + end for record in records)


def sse(events, name="message"):
    return ": connected\n\n" + "".join(f"event: {name}\ndata: {json.dumps(event)}\n\n" for event in events)


def paged(events):
    return [{"data": events[:5], "next_page": "page_2"}, {"data": events[5:]}]


SHAPES = {
    "lines": jsonl(EVENTS),
    "blank lines": "\n\n" + jsonl(EVENTS, "\n \n"),
    "no last newline": jsonl(EVENTS).rstrip("\n"),
    "pretty events": "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    "array": json.dumps(EVENTS),
    "pretty array": json.dumps(EVENTS, indent="\t", sort_keys=True),
    "newest first": json.dumps(EVENTS[::-1]),
    "pages": jsonl(paged(EVENTS)),
    "pages run together": "".join(json.dumps(page, indent=1) for page in paged(EVENTS)),
    "pages in an array": json.dumps(paged(EVENTS)),
    "pages newest first": jsonl(paged(EVENTS[::-1])),
    "with the session": json.dumps({"session": STORY.session, "events": EVENTS}),
    "SDK nulls": json.dumps(
        [{"session_thread_id": None, "stop_details": None, "new": None} | e for e in EVENTS]
    ),
    "twice over": jsonl(EVENTS) + jsonl(EVENTS),
    "stream": sse(EVENTS) + "event: ping\ndata: {}\n\n",
    "stream with no last blank line": sse(EVENTS, "other").rstrip(),
}


def replay_of(tmp_path, content, **options):
    (tmp_path / "saved").write_bytes(content if isinstance(content, bytes) else content.encode())
    return donewatch.replay(tmp_path / "saved", **options)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_every_shape_however_saved_gives_the_same_verdict(tmp_path, shape, encoding, newline):
    verdict = replay_of(tmp_path, SHAPES[shape].replace("\n", newline).encode(encoding))
    assert (verdict.state, verdict.events, verdict.unknown) == ("done", len(EVENTS), [])
    assert verdict.final_message == "Größe: 契約 🙂\u2028done"


LINES = jsonl(EVENTS).split("\n")[:-1]
DAMAGE = {
    "empty": ("", "is empty"),
    "prose": ("Dear reader,\nhello.", "line 1: not JSON"),
    "other JSON": ('{"name": "x"}', "line 1: not an event"),
    "other typed JSON": ('[{"type": "Feature"}]', "holds no events"),
    "an error body": ('{"type": "error", "error": {"type": "not_found_error"}}', "not_found_error"),
    "a torn line in the middle": ("\n".join([*LINES[:2], LINES[2][:40], *LINES[3:]]), "line 3: not JSON"),
    "a line that lost its brace": ("\n".join([*LINES[:2], LINES[2][:-1], *LINES[3:]]), "line 3: not JSON"),
    "a whole but wrong last line": (jsonl(EVENTS) + '{"type": "x",}', "not JSON"),
    "a cut array": (json.dumps(EVENTS, indent=1)[:-2], r"line \d+: the file ends in the middle"),
    "a cut array on one line": (json.dumps(EVENTS)[:-30], "line 1: the file ends in the middle"),
    "a missing page": (jsonl(paged(EVENTS)[:1]), "line 1: the last page has a next_page"),
    "a torn last page": (jsonl(paged(EVENTS))[:-30], "next_page"),
    "a damaged frame": (sse(EVENTS).replace("data:", "dta:", 1), "line 4: not a line of an event stream"),
    "absurd nesting": (LINES[0] + "\n" + '{"a":' * 500_000, "line 2: the JSON is nested too deeply"),
    "an endless line": ('{"type": "' + "x" * 65 * 2**20, "larger than the limit of 64 MB"),
    "a later format": ('{"type": "donewatch.recording", "version": 2}', "version 2"),
    "a damaged note": (jsonl([*EVENTS, {"type": "donewatch.session", "session": 4}]), "no readable session"),
    "two sessions": (jsonl(STORY.records() + finished(session_id="sesn_2").records()), "another session"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused_with_its_cause(tmp_path, damage):
    content, cause = DAMAGE[damage]
    with pytest.raises(donewatch.RecordingError, match=cause):
        replay_of(tmp_path, content)


def test_the_command_gives_one_line_and_exit_8_for_a_file_that_it_cannot_read(tmp_path):
    for path in (tmp_path, tmp_path / "missing"):
        result = command("replay", path, "--json")
        assert (result.returncode, json.loads(result.stdout)["state"]) == (8, "undetermined")
        assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("whole", [jsonl(EVENTS), sse(EVENTS).rstrip()])
def test_a_torn_last_line_is_skipped_with_a_note(whole):
    result = command("replay", "-", "--json", stdin=whole[:-20])
    assert (result.returncode, json.loads(result.stdout)["events"]) == (7, len(EVENTS) - 1)
    assert "cut short and was skipped" in result.stderr


def test_an_export_may_be_larger_than_the_limit_on_one_event(tmp_path):
    story = working()
    for _ in range(70):
        story.tool("read", {}, "x" * 2**20)
    story.say("Done.")
    story.end_turn()
    assert replay_of(tmp_path, json.dumps({"session": story.session, "events": story.events})).state == "done"


def test_a_cut_recording_is_judged_at_its_last_stamp_and_any_other_file_with_the_grace_run_out(tmp_path):
    story = working(budget_usd=1)
    story.reach_budget()
    story.raise_budget(2, restart=False)
    assert replay_of(tmp_path, jsonl(story.records()[:-1])).state == "working"
    assert replay_of(tmp_path, jsonl(story.events)).state == "budget_reached"


@pytest.mark.parametrize("turns", [1, 250], ids=["one page", "several"])
def test_a_recording_cut_in_the_middle_of_a_catch_up_is_not_done(service, tmp_path, turns):
    story = finished()
    for _ in range(turns):
        story.turn()
    donewatch.wait(service.add(story).id, record=tmp_path / "whole", **service.access)
    lines = lines_of(tmp_path / "whole")
    idles = [number for number, line in enumerate(lines) if line["type"] == "session.status_idle"]
    for last_line in (idles[0], idles[-2]):
        assert replay_of(tmp_path, jsonl(lines[: last_line + 1])).reason == "catching_up"
    assert replay_of(tmp_path, jsonl(lines[: idles[-1] + 1])).state == "done"


def test_a_strict_replay_says_when_the_file_lacks_the_threads_own_events(tmp_path):
    whole = RECORDINGS / "second-run.jsonl"
    lines = [line for line in lines_of(whole) if line["type"] != "donewatch.thread_events"]
    assert "record with --threads" in command("replay", "-", "--strict", stdin=jsonl(lines)).stderr
    assert command("replay", whole, "--strict").stderr == ""


def test_at_and_timeline_show_the_verdict_on_the_way():
    path = RECORDINGS / "contract-review.jsonl"
    changes = json.loads(command("replay", path, "--timeline", "--json").stdout)["timeline"]
    [blocked] = [change for change in changes if change["state"] == "blocked"][:1]
    assert [change["state"] for change in changes].count("done") == 1
    assert donewatch.replay(path, at=blocked["at"]).state == "blocked"
    assert [donewatch.replay(path, at=at).state for at in ("2020-01-01", 1, "2h")] == [
        "not_started",
        "working",
        "done",
    ]
    assert command("replay", path, "--at", "half-past").returncode == 2
