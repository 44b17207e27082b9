"""The story that `donewatch demo` plays: a run that completes although it lost three of 300 contracts."""

import heapq
import json
from collections import deque
from collections.abc import Generator
from itertools import count
from random import Random

from donewatch.simulator.story.children import Run
from donewatch.simulator.story.story import Story

DEMO_SPEED = 10.0
"""The speed at which the story takes about a minute."""

CONTRACTS = 300
THREADS_AT_ONCE = 64
LOST = {41: "model_overloaded_error", 187: "compaction_limit_reached_error", 263: "model_overloaded_error"}
"""These fail twice, so they have no output."""
REDONE = {
    12: "model_rate_limited_error",
    96: "model_overloaded_error",
    150: "model_rate_limited_error",
    222: "model_request_failed_error",
}
"""These fail once, and succeed on a new thread."""
DONE_TWICE = (7, 133, 208)
NEEDS_APPROVAL = 105

PLAN = """\
I'll review the contracts in one run, with a thread for each:

1. **Index** the folder.
2. **Review** each contract for liability caps, auto-renewal and change of control.
3. **Summarise** the findings."""
ADVICE = "Treat a missing liability cap as high risk, and quote the clause behind every finding."
SUMMARY = """\
## Review complete

All **300 contracts** were reviewed. Each has its findings in `outputs/contract-NNN.json`.

| Risk | Contracts | Most common cause |
|---|---|---|
| High | 23 | No liability cap |
| Medium | 71 | Auto-renewal with under 30 days' notice |
| Low | 206 | |

Start with the high-risk ones: **nine renew before 31 March**."""

type Work = Generator[float]
"""Takes some steps, then yields how many seconds pass before its next ones."""


def contract_review() -> Story:
    story = Story(
        "sesn_01DemoContractReview0300",
        title="Review 300 supplier contracts",
        budget_usd=40,
        agent={"name": "contract-counsel"},
        metadata={"team": "legal"},
    )
    story.user("Review all 300 contracts in /mnt/contracts. Write one JSON file of findings for each.")
    story.think()
    story.wait(3)
    story.tool("bash", {"command": "ls /mnt/contracts | wc -l"}, "300")
    story.spend(0.06)
    advisor = story.consult()
    story.wait(18)
    advisor.spend(0.42)
    advisor.report(ADVICE)
    story.wait(12)
    story.say(PLAN)
    run = story.start_run("Contract review", ["Index", "Review", "Summarise"], "One thread for each contract")
    story.end_turn()

    run.phase("Index")
    _single_thread(story, run, "indexer", "List the contracts, with each one's counterparty.", 20)
    run.phase("Review")
    _review_all(story, run)
    run.phase("Summarise")
    _single_thread(story, run, "summariser", "Sum up the findings by risk.", 35)
    run.end()

    story.think()
    story.wait(20)
    story.say(SUMMARY)
    story.spend(0.11)
    story.end_turn()
    return story


def _single_thread(story: Story, run: Run, name: str, prompt: str, seconds: float) -> None:
    thread = run.thread(prompt, name)
    story.wait(seconds)
    thread.spend(0.35)
    thread.finish("Done.")


def _review_all(story: Story, run: Run) -> None:
    random, order = Random(CONTRACTS), count()
    waiting = deque(_review(run, number, random) for number in [*range(1, CONTRACTS + 1), *DONE_TWICE])
    due = [(slot * 0.4, next(order), waiting.popleft()) for slot in range(THREADS_AT_ONCE)]
    now = 0.0
    while due:
        time, _, work = heapq.heappop(due)
        story.wait(time - now)
        now = time
        if (seconds := next(work, None)) is not None:
            heapq.heappush(due, (now + seconds, next(order), work))
        elif waiting:
            heapq.heappush(due, (now + 0.2, next(order), waiting.popleft()))


def _review(run: Run, number: int, random: Random) -> Work:
    name = f"contract-{number:03}"
    prompt = f"Review /mnt/contracts/{name}.pdf and write {name}.json."
    failures = [LOST[number]] * 2 if number in LOST else [REDONE[number]] if number in REDONE else []
    for cause in failures:
        thread = run.thread(prompt, "reviewer")
        yield random.uniform(20, 40)
        thread.spend(0.04)
        thread.fail(cause)
        yield 1
    if number in LOST:
        return

    thread = run.thread(prompt, "reviewer")
    yield random.uniform(20, 45)
    thread.spend(random.uniform(0.03, 0.07))
    if number == NEEDS_APPROVAL:
        call = thread.ask("bash", {"command": f"qpdf --decrypt /mnt/contracts/{name}.pdf /tmp/{name}.pdf"})
        thread.block()
        yield 70
        thread.confirm(call)
    yield random.uniform(25, 55)
    risk = random.choices(["low", "medium", "high"], [206, 71, 23])[0]
    thread.tool("write", {"file_path": f"/mnt/session/outputs/{name}.json"})
    thread.output(f"{name}.json", json.dumps({"contract": number, "risk": risk}) + "\n")
    thread.spend(random.uniform(0.03, 0.07))
    thread.finish(f"Reviewed {name}: {risk} risk.")
