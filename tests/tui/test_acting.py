"""The keys that write to a session."""

from donewatch.testing import Story


def asking(*commands):
    story = Story(title="Clean-up", budget_usd=5)
    story.user()
    run = story.start_run("Sweep")
    return story, [run.thread().ask("bash", {"command": command}) for command in commands]


async def test_allow_shows_the_whole_input_and_names_the_session_first(watch, simulator):
    story, [call] = asking("\n".join(f"echo {number}" for number in range(40)) + "\nrm -r /important")
    session = simulator.add(story)
    async with watch(session) as user:
        await user.sees("Needs you")
        await user.press("a")
        await user.sees("Allow bash?", f"Session {session.id}", "echo 0", "more lines")
        await user.press("G")
        await user.sees("rm -r /important", "the end")
        assert session.received == []

        await user.press("enter")
        await user.sees("bash was allowed.", but_not="Needs you")
    assert [(sent["tool_use_id"], sent["result"]) for sent in session.received] == [(call, "allow")]


async def test_enter_allows_nothing_until_the_end_of_the_input_has_been_on_screen(watch, simulator):
    story, _ = asking("echo safe" + "\n" * 16 + "rm -r /important")
    session = simulator.add(story)
    async with watch(session) as user:
        await user.sees("echo safe ⏎ rm -r /important")
        await user.press("a")
        await user.sees("Allow bash?", "enter read on", but_not="/important")
        await user.press("enter")
        await user.sees("Allow bash?", "rm -r /important", "enter allow")
        assert session.received == []


async def test_calls_are_answered_one_after_another(watch, simulator):
    story, calls = asking("make one", "make two")
    session = simulator.add(story)
    async with watch(session) as user:
        for command in "make one", "make two":
            await user.sees(f"▌    {command}")
            await user.press("a", "enter")
        await user.sees("bash was allowed.", but_not="Needs you")
    assert [sent["tool_use_id"] for sent in session.received] == calls


async def test_deny_passes_on_its_reason_once_although_the_reply_is_lost(watch, simulator):
    story, [_, second] = asking("ls", "rm -r /")
    session = simulator.add(story)
    simulator.inject("lost_reply", "send")
    async with watch(session) as user:
        await user.sees("rm -r /")
        await user.press("j", "d")
        await user.type("Too much.")
        await user.press("enter")
        await user.sees("bash was denied.")
    assert [(sent["tool_use_id"], sent["deny_message"]) for sent in session.received] == [
        (second, "Too much.")
    ]


async def test_a_key_meant_for_a_call_that_has_gone_finds_no_other(watch, simulator):
    story, [first, _] = asking("ls harmless", "rm -r /")
    session = simulator.add(story)
    async with watch(session) as user:
        await user.sees("ls harmless", "rm -r /")
        with session.script() as story:
            story.children[0].confirm(first)
        await user.sees("rm -r /", but_not="ls harmless")
        await user.press("a")
        await user.sees("That call no longer waits", but_not="Allow bash?")
    assert session.received == []


async def test_a_call_that_is_closed_while_its_dialog_is_open_is_not_reported_as_allowed(watch, simulator):
    story, [first, _] = asking("ls harmless", "rm -r /")
    session = simulator.add(story)
    async with watch(session) as user:
        await user.sees("ls harmless")
        await user.press("a")
        with session.script() as story:
            story.children[0].confirm(first, "deny")
        await user.press("enter")
        await user.sees("already answered with deny")
    assert session.received == []


async def test_a_message_starts_new_work_and_an_empty_one_is_not_sent(watch, simulator):
    story = Story()
    story.turn(reply="First answer.")
    session = simulator.add(
        story, reply=lambda story, text: (story.say(f"You said: {text}"), story.end_turn())
    )
    async with watch(session) as user:
        await user.sees("✓ done")
        await user.press("m", "enter")
        await user.sees("the message is empty")
        await user.type("Again")
        await user.press("enter")
        await user.sees("✓ done", "You said: Again")
    assert len(session.received) == 1


async def test_the_budget_is_changed_in_dollars_and_a_refusal_is_explained(watch, simulator):
    story = Story(budget_usd=5)
    story.user()
    story.spend(2)
    async with watch(simulator.add(story)) as user:
        await user.sees("$2.00 of $5.00")
        await user.press("b", "1", "enter")
        await user.sees("must be above the $2.00 already spent")
        await user.press("b", "8", "enter")
        await user.sees("$2.00 of $8.00", "25%")


async def test_an_interrupt_says_that_it_ends_no_run(watch, simulator):
    story, _ = asking()
    session = simulator.add(story)
    async with watch(session) as user:
        await user.sees("● working")
        await user.press("i")
        await user.sees("Interrupt the session?", session.id)
        await user.press("enter")
        await user.sees("■ interrupted", "Interrupt sent. An interrupt ends no run.")


async def test_stop_ends_the_runs(watch, simulator):
    story, _ = asking()
    story.end_turn()
    session = simulator.add(story)
    async with watch(session) as user:
        await user.sees("● working")
        await user.press("x")
        await user.sees("Stop the session?", session.id)
        await user.press("enter")
        await user.sees("stopped: no run is open", "■ Sweep")


async def test_the_palette_offers_the_keys_that_work_here(watch, simulator):
    story, _ = asking()
    async with watch(simulator.add(story)) as user:
        await user.sees("● working")
        await user.press(":")
        await user.sees("Change the budget (b)", but_not="Allow the selected call")
        await user.press("enter")
        await user.sees("The budget is $5.00")
