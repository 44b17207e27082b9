"""Ended is not succeeded: the output files are counted, saved and verified from outside."""

import pytest
from support import finished, in_background, kinds, until, with_open_run, working

import donewatch
from donewatch.simulator.demo import contract_review


def writing(*files, **how):
    story = working()
    for number, name in enumerate(files):
        story.output(name, f"content {number}", **how)
    story.say("All written.")
    story.end_turn()
    return story


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_three_contracts_lost_behind_a_completed_run(service, tmp_path):
    session = service.add(contract_review())
    plain = donewatch.wait(session.id, **service.access)
    assert (plain.state, kinds(plain.warnings), plain.runs[0].result) == (
        "done",
        {"thread_failed"},
        "completed",
    )
    counted = donewatch.wait(
        session.id, expect="contract-*.json=300", record=tmp_path / "r", **service.access
    )
    assert counted.state == "failed"
    assert counted.summary == "expected 300 of contract-*.json, found 297 (3 repeats not counted)"
    assert donewatch.replay(tmp_path / "r") == counted


def test_an_earlier_tasks_files_count_and_are_named_as_such(service):
    story = writing("a.json", "b.json")
    story.wait(60)
    story.user("Do the missing one.")
    story.output("c.json", "{}")
    story.say("Done.")
    story.end_turn()
    verdict = donewatch.wait(service.add(story).id, expect={"*.json": 3}, **service.access)
    assert (verdict.state, "found 3 (2 from before this task)" in verdict.summary) == ("done", True)


def test_one_file_under_several_spellings_counts_once(service):
    session = service.add(writing("a.json", "./a.json", "/mnt/session/outputs/a.json", "old/a.json"))
    verdict = donewatch.wait(session.id, expect="*.json=4", **service.access)
    assert verdict.summary == "expected 4 of *.json, found 2 (2 repeats not counted)"


def test_files_that_are_listed_late_are_counted_and_saved(service, tmp_path):
    session = service.add(writing("a.json", listed_after=4))
    assert donewatch.wait(session.id, expect="*.json=1", **service.access).state == "done"
    session = service.add(writing("a.json", listed_after=4))
    donewatch.wait(session.id, outputs=tmp_path, **service.access)
    assert contents(tmp_path) == {"a.json": "content 0"}


def test_whatever_a_file_is_called_it_lands_inside_and_overwrites_nothing(service, tmp_path):
    out, outside = tmp_path / "out", tmp_path / "outside"
    out.mkdir()
    outside.mkdir()
    (out / "mine.txt").write_text("mine")
    (out / "link").symlink_to(outside)
    (out / "dangling").symlink_to(outside / "target")
    names = [
        "../up.txt",
        f"{outside}/absolute.txt",
        "..\\back.txt",
        "mine.txt",
        "mine.txt/below",
        "link/in.txt",
    ]
    names += [
        "dangling",
        "twin.txt",
        "twin.txt",
        "src/main.py",
        "src",
        "..",
        "é" * 300,
        "a\x00\nb",
        ".git/hooks/x",
    ]
    session = service.add(writing(*names))
    assert donewatch.wait(session.id, outputs=out, **service.access).state == "done"
    saved = contents(out)
    assert sorted(saved.values()) == sorted(["mine", *(f"content {number}" for number in range(len(names)))])
    assert (saved["mine.txt"], list(outside.iterdir()), (out / ".git").exists()) == ("mine", [], False)
    assert sorted(tmp_path.iterdir()) == [out, outside]
    donewatch.wait(session.id, outputs=out, **service.access)
    assert contents(out) == saved


def test_a_broken_download_is_tried_again_and_never_leaves_half_a_file(service, tmp_path):
    session = service.add(writing("a.txt"))
    fault = service.inject("cut_body", "download", times=None)
    with pytest.raises(donewatch.Undetermined, match="did not download"):
        donewatch.wait(session.id, outputs=tmp_path, **service.access)
    assert list(tmp_path.iterdir()) == []
    fault.clear()
    service.inject("cut_body", "download")
    donewatch.wait(session.id, outputs=tmp_path, **service.access)
    assert contents(tmp_path) == {"a.txt": "content 0"}


def test_verify_sees_the_outputs_but_not_the_key_and_its_failure_fails_the_verdict(service, tmp_path):
    session = service.add(writing("a.txt"))
    check = 'test -z "$ANTHROPIC_API_KEY" && grep content "$DONEWATCH_OUTPUTS/a.txt"'
    assert donewatch.wait(session.id, outputs=tmp_path, verify=check, **service.access).state == "done"
    verdict = donewatch.wait(session.id, verify="echo 3 rows missing; exit 2", **service.access)
    assert (verdict.state, verdict.summary) == ("failed", "the verify command exited with 2: 3 rows missing")


def test_work_that_begins_during_the_checks_is_waited_for_and_checked_in_its_turn(service, tmp_path):
    session, log, gate = service.add(finished()), tmp_path / "log", tmp_path / "gate"
    check = f"echo ran >> {log}; until [ -e {gate} ]; do sleep 0.02; done"
    wait = in_background(donewatch.wait, session.id, verify=check, record=tmp_path / "r", **service.access)
    until(log.exists)
    with session.script() as story:
        story.user("One more thing.")
    until(lambda: "One more thing." in (tmp_path / "r").read_text())
    gate.touch()
    until(lambda: "checks_void" in (tmp_path / "r").read_text())
    with session.script() as story:
        story.say("That too.")
        story.end_turn()
    verdict = wait.result()
    assert (verdict.state, verdict.final_message, log.read_text()) == ("done", "That too.", "ran\nran\n")
    assert donewatch.replay(tmp_path / "r") == verdict


def test_a_verify_command_that_hangs_ends_at_the_time_limit_and_is_not_done(service):
    with pytest.raises(donewatch.WaitTimeout) as raised:
        donewatch.wait(service.add(finished()).id, verify="sleep 100", timeout=20, **service.access)
    assert (raised.value.verdict.state, raised.value.verdict.reason) == ("working", "checking")


def test_strict_finds_a_failure_that_only_the_threads_own_events_show(service):
    story, run, thread = with_open_run()
    thread.fail("billing_error", silently=True)
    run.end()
    story.say("All reviewed.")
    story.end_turn()
    session = service.add(story)
    assert donewatch.wait(session.id, **service.access).warnings == []
    verdict = donewatch.wait(session.id, strict=True, **service.access)
    assert (verdict.state, "billing_error" in verdict.summary) == ("failed", True)
    service.inject("status", "thread_events", status=403, times=None)
    with pytest.raises(donewatch.Undetermined, match="1 thread could not be read"):
        donewatch.wait(session.id, strict=True, **service.access)
