"""Following live sessions."""

from donewatch.testing import Story
from donewatch.tui.model.workspace import FOLLOWED

HOSTILE = "[/tmp/x] [bold]b[/] <b>tag</b> \x1b[2J\x1b]0;title\x07 \u202e &#x202e; \ud83d " + "wide界" * 300


def at_work(**settings):
    story = Story(**settings)
    story.user()
    return story


def threads_read(simulator):
    return {r.path.split("/")[5] for r in simulator.requests if r.route in ("thread_events", "thread_stream")}


async def test_the_bell_rings_when_a_call_waits_and_when_the_work_ends(watch, simulator):
    session = simulator.add(at_work())
    async with watch(session) as user:
        await user.sees("● working", "● live", "no budget", "the agent must end its turn")
        assert user.bells == 0

        with session.script() as story:
            call = story.ask("bash", {"command": "rm -r build"})
        await user.sees("◆ blocked", "Needs you", "bash in main thread", "rm -r build", "for approval")
        await user.until(lambda: user.bells == 1)

        with session.script() as story:
            story.confirm(call)
            story.say("It is **clean** now.")
            story.end_turn()
        await user.sees("✓ done", "Final message", "It is clean now.")
        await user.until(lambda: user.bells == 2)


async def test_a_call_that_waits_on_a_worker_shows_its_input_and_its_remedy(watch, simulator):
    story = at_work(environment="self_hosted")
    story.worker_tool("bash", {"command": "logrotate -f app.conf"})
    story.block()
    async with watch(simulator.add(story)) as user:
        await user.sees("Waiting calls", "logrotate -f app.conf", "start a worker", but_not="a allow")


async def test_looking_and_leaving_only_read(watch, simulator):
    async with watch(simulator.add(at_work())) as user:
        await user.sees("● working")
        await user.press(*"23456", "x", "escape", "q")
    assert [verdict.state for verdict in user.app.source.parting_verdicts()] == ["working"]
    assert {request.method for request in simulator.requests} == {"GET"}


async def test_a_lost_connection_is_shown_and_never_left_as_a_verdict(watch, simulator):
    session = simulator.add(at_work())
    async with watch(session) as user:
        await user.sees("● live")
        simulator.inject("status", status=503, times=None)
        simulator.inject("cut")
        await user.sees("↻ reconnecting", "may be out of date", "● working", but_not="● live")
    [verdict] = user.app.source.parting_verdicts()
    assert (verdict.state, verdict.last_known_state) == ("undetermined", "working")


async def test_without_a_stream_it_says_that_it_is_on_lists_only(watch, simulator):
    simulator.inject("status", "stream", status=503, times=None)
    async with watch(simulator.add(at_work())) as user:
        await user.sees("on lists only", "● working")


async def test_an_unknown_session_harms_no_other(watch, simulator):
    async with watch("sesn_unknown", simulator.add(at_work(title="Known"))) as user:
        await user.sees("1 undetermined", "1 working")
        await user.press("enter")
        await user.sees("? undetermined", "not connected", "1 Overview")
        await user.press("escape", "j", "enter")
        await user.sees("Known", "● working", "1 Overview")


async def test_only_failed_and_opened_threads_are_read(watch, simulator):
    story = at_work()
    run = story.start_run("Audit")
    lost, busy, _ = (run.thread(f"Audit part {number}.") for number in range(3))
    lost.fail("compaction_limit_reached_error")
    session = simulator.add(story)
    async with watch(session) as user:
        await user.sees("2 working", "1 thread failed: compaction_limit_reached_error")
        assert threads_read(simulator) == {lost.id}

        await user.press("2", "j", "j", "j", "enter")
        await user.sees(busy.id, "Task   Audit part 1.")
        with session.script() as story:
            next(child for child in story.children if child.id == busy.id).say("Halfway there.")
        await user.sees("Halfway there.")
        assert threads_read(simulator) == {lost.id, busy.id}

        await user.press("escape")
        await user.until(lambda: session.open_streams == 1)


async def test_the_cause_of_every_failed_thread_is_read(watch, simulator):
    story = at_work()
    run = story.start_run("Audit")
    for _ in range(210):
        run.thread().fail("model_overloaded_error")
    async with watch(simulator.add(story), max_reads_per_minute=60_000) as user:
        await user.sees("210 threads failed: model_overloaded_error", but_not="to go")


async def test_a_prompt_retry_is_found_unasked_and_a_late_one_with_r(watch, simulator):
    story = at_work()
    run = story.start_run("Audit")
    first, second = run.thread("Part A."), run.thread("Part B.")
    first.fail("error_a")
    second.fail("error_b")
    later = [run.thread(task) for task in ("Part A.", *(f"Part {n}." for n in range(8)), "Part B.")]
    for thread in later:
        thread.finish()
    async with watch(simulator.add(story)) as user:
        await user.sees("↻ 1 thread failed: error_a (1 redone)", "✗ 1 thread failed: error_b")
        assert later[-1].id not in threads_read(simulator)

        await user.press("r")
        await user.sees("↻ 1 thread failed: error_b (1 redone)")
        await user.press("2", "/")
        await user.type("redone error_b")
        await user.press("enter")
        await user.sees("↻ redone  error_b", but_not="error_a")
        await user.press("enter")
        await user.sees(f"Redone by {later[-1].id}")


async def test_the_log_wraps_long_lines(watch, simulator):
    story = at_work()
    for number in range(20):
        story.say("界 word " * 25 + f"end{number}.")
    async with watch(simulator.add(story)) as user:
        await user.press("3")
        await user.sees("agent.message", but_not="end19.")
        await user.press("w")
        await user.sees("end19.", "following")
        await user.press("g")
        await user.sees("user.message", "end0.")
        assert {strip.cell_length for strip in user.strips} == {80}


async def test_a_message_appears_as_it_is_written(watch, simulator):
    async with watch(simulator.add(at_work())) as user:
        await user.sees("● live")
        [live] = user.app.source.followed.values()
        start = {"type": "event_start", "event": {"type": "agent.message", "id": "sevt_draft"}}
        delta = {"type": "event_delta", "event_id": "sevt_draft", "delta": {"content": {"text": "Nine inv"}}}
        live.on_previews([start, delta])
        await user.sees("The agent is writing", "Nine inv")
        await user.press("6")
        await user.sees("writing…", "Nine inv")
        live.on_records([{"type": "span.model_request_end", "id": "sevt_end"}])
        await user.sees("User", but_not="Nine inv")


async def test_the_log_pauses_filters_and_shows_the_json(watch, simulator):
    story = at_work()
    needle = story.say("Die NADEL im Heuhaufen, süß")
    session = simulator.add(story)
    async with watch(session) as user:
        await user.sees("● live")
        await user.press("3", "k")
        with session.script() as story:
            story.event("session.something_new")
        await user.sees("paused, 1 new")

        await user.press("G", "/")
        await user.type("nadel SÜß")
        await user.press("enter")
        await user.sees("1 of ", "following", "agent.message", but_not="user.message")
        await user.press("c", "enter")
        await user.sees(f'"id": "{needle}"')
        assert user.app.clipboard == needle

        await user.press("escape", "escape", "escape")
        await user.sees("user.message")


async def test_text_from_the_service_stays_text(watch, simulator):
    story = at_work(title=HOSTILE)
    story.say(HOSTILE)
    run = story.start_run(HOSTILE, [HOSTILE])
    run.phase(HOSTILE)
    run.thread(HOSTILE, HOSTILE).fail(HOSTILE)
    story.ask(HOSTILE, {HOSTILE: HOSTILE})
    async with watch(simulator.add(story)) as user:
        await user.sees("◆ blocked")
        for keys in "a", "escape 2", "G enter", "escape 3", "enter", "escape 4", "6":
            await user.press(*keys.split())
            screen = await user.settled_screen()
            assert "[/tmp/x] [bold]b[/]" in screen
            assert screen.replace("\n", "").isprintable()
            assert {strip.cell_length for strip in user.strips} == {80}
        assert "  [/tmp/x] [bold]b[/] <b>tag</b>" in screen


async def test_the_workspace_follows_only_its_liveliest_sessions(watch, simulator):
    running = simulator.add(at_work(title="Old but running"))
    for number in range(FOLLOWED + 2):
        story = Story(title=f"Job {number}")
        story.turn()
        simulator.add(story)
    async with watch() as user:
        await user.sees(f"{FOLLOWED + 3} sessions", "1 working", f"{FOLLOWED - 1} done", "Old but running")
        assert simulator.open_streams == FOLLOWED
        assert running.open_streams == 1

        await user.press("G")
        await user.sees("(idle)", "not followed")
        await user.press("enter")
        await user.sees("✓ done", "Final message")
    assert [verdict.state for verdict in user.app.source.parting_verdicts()] == ["done"]


async def test_more_sessions_than_the_read_budget_can_attach_get_verdicts_in_turn(watch, simulator):
    sessions = [simulator.add(at_work()) for _ in range(100)]
    async with watch(*sessions, max_reads_per_minute=100) as user:
        await user.sees("100 sessions", " loading", "● working")
        await user.press("G")
        await user.sees("waits for its turn")
        assert simulator.open_streams < 50

        await user.press("enter")
        await user.until(lambda: sessions[-1].open_streams == 1)


async def test_sorting_shows_the_top_of_the_table_if_the_cursor_allows(watch, simulator):
    sessions = [simulator.add(at_work(title=f"Job {number:02}")) for number in range(20)]
    async with watch(*sessions) as user:
        await user.sees("20 working")
        await user.press("N", "G", "k", "A")
        await user.sees("AGE ▾", "Job 19")


async def test_the_cursor_stays_on_its_session_as_rows_move(watch, simulator):
    older, newer = simulator.add(at_work(title="Older")), simulator.add(at_work(title="Newer"))
    async with watch(older, newer) as user:
        await user.sees("2 working")
        await user.press("N", "g", "S")
        with older.script() as story:
            story.ask()
        await user.sees("1 blocked")
        await user.press("c")
        assert user.app.clipboard == newer.id
