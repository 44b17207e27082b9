"""The simulated sessions that the benchmark waits on. Each ends `done`."""

from donewatch.testing import Story

_PLAIN = "The quick brown fox jumps over the lazy dog. " * 4
_NON_ASCII = "契約書を確認しました。Проверено 🙂 ¿Está bien? " * 4


def long_turn(events, text=_PLAIN):
    """About this many events: tool calls with their model requests, and a message now and then."""
    story = Story(budget_usd=500)
    story.user("Work through the list.")
    for step in range(max(1, (events - 9) // 5)):
        story.tool("bash", {"command": f"pytest tests/test_{step}.py"}, text)
        if step % 3 == 0:
            story.say(text[:200])
    story.say("All done.")
    story.end_turn()
    return story


def non_ascii(events):
    return long_turn(events, _NON_ASCII)


def big_results(events):
    return long_turn(events, _PLAIN * 600)


def short_tasks(events):
    story = Story()
    for number in range(events // 9):
        story.turn(f"Question {number}?", "An answer.")
    return story


def many_threads(threads):
    """Runs of 1,000 threads, 50 at a time. One thread in 25 fails."""
    story = Story()
    story.user("Review everything.")
    for first in range(0, threads, 1000):
        run = story.start_run(f"Batch {first // 1000}", ["Review"])
        run.phase("Review")
        for wave in range(first, min(threads, first + 1000), 50):
            started = [run.thread(f"Review item {number}.") for number in range(wave, wave + 50)]
            for number, thread in enumerate(started):
                thread.finish("Reviewed.") if number % 25 else thread.fail()
        run.end()
    story.say("All reviewed.")
    story.end_turn()
    return story
