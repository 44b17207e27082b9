"""Writes the simulated recordings beside this file, the same bytes every time: python recordings/make.py"""

from collections.abc import Callable
from pathlib import Path

from donewatch.simulator.demo import contract_review
from donewatch.testing import Story


def plain_turn() -> Story:
    story = Story("sesn_01PlainTurn0000000000000", title="Count the invoices")
    story.user("How many invoices are in /mnt/invoices?")
    story.tool("bash", {"command": "ls /mnt/invoices | wc -l"}, "9")
    story.say("There are nine invoices.")
    story.spend(0.02)
    story.end_turn()
    return story


def run_paused_at_budget() -> Story:
    story = Story("sesn_01RunPausedAtBudget00000", title="Translate the manual", budget_usd=5)
    story.user("Translate the manual's three chapters into German.")
    run = story.start_run("Translation", ["Translate", "Proofread"])
    story.say("The translation is under way.")
    story.end_turn()
    run.phase("Translate")
    threads = [run.thread(f"Translate chapter {number}.", "translator") for number in (1, 2, 3)]
    story.wait(8)
    for thread in threads:
        thread.spend(1.69)
    threads[0].finish("Chapter 1 is translated.")
    story.reach_budget()
    return story


def second_run() -> Story:
    story = Story("sesn_01SecondRun0000000000000", title="Find and fix flaky tests", budget_usd=10)
    story.user("Find the flaky tests, then fix them.")
    for name, prompt, result in [
        ("Find flaky tests", "Run the suite 20 times.", "test_upload failed 3 times in 20."),
        ("Fix flaky tests", "Fix test_upload.", "It now waits for the server to listen."),
    ]:
        run = story.start_run(name, ["Work"])
        story.say(f"Started: {name}.")
        story.end_turn()
        run.phase("Work")
        thread = run.thread(prompt)
        story.wait(4)
        thread.spend(0.8)
        thread.finish(result)
        run.end()
        story.wait(1)
    story.say("One test was flaky, and it is fixed.")
    story.end_turn()
    return story


def confirmation_on_run_thread() -> Story:
    story = Story("sesn_01ConfirmationInRun00000", title="Migrate the databases", budget_usd=10)
    story.user("Migrate the orders and the billing database.")
    run = story.start_run("Migration", ["Migrate"])
    story.say("Both migrations have started.")
    story.end_turn()
    run.phase("Migrate")
    orders, billing = (run.thread(f"Migrate {name}.", "migrator") for name in ("orders", "billing"))
    story.wait(2)
    billing.ask("bash", {"command": "psql billing -c 'DROP TABLE invoices_old'"})
    billing.block()
    orders.tool("bash", {"command": "alembic upgrade head"})
    orders.spend(0.4)
    story.wait(240)
    return story


def late_advice() -> Story:
    story = Story("sesn_01LateAdvice000000000000", title="Choose an index")
    story.user("Which index would speed up the orders report?")
    advisor = story.consult()
    story.wait(3)
    advisor.spend(0.2)
    advisor.finish()
    story.wait(1)
    advisor.report(None)
    story.say("Add an index on (customer_id, created_at).")
    story.end_turn()
    return story


def interrupt() -> Story:
    story = Story("sesn_01Interrupt0000000000000", title="Crawl the docs", budget_usd=10)
    story.user("Check every link in the docs.")
    run = story.start_run("Link check", ["Check"])
    run.phase("Check")
    for part in ("guide", "reference"):
        run.thread(f"Check the links in the {part}.", "checker").spend(0.3)
    story.think()
    story.wait(4)
    story.interrupt()
    return story


def reconnect() -> Story:
    story = Story("sesn_01Reconnect0000000000000", title="Build the release")
    story.connection("live")
    story.user("Build the release and run its tests.")
    story.tool("bash", {"command": "make release"})
    story.connection("reconnecting")
    story.wait(3)
    story.tool("bash", {"command": "make test"}, "212 passed")
    story.say("The release is built, and all 212 tests pass.")
    story.spend(0.09)
    story.end_turn()
    story.wait(2)
    story.connection("live")
    return story


def subagents_outlast_primary() -> Story:
    story = Story("sesn_01SubagentsOutlast000000", title="Compare two vendors", budget_usd=5)
    story.user("Compare the prices of Northwind and Contoso.")
    first, second = (
        story.delegate(f"Find {name}'s prices.", "researcher") for name in ("Northwind", "Contoso")
    )
    story.say("Two researchers are on it.")
    story.end_turn()
    story.wait(3)
    first.spend(0.3)
    first.report("Northwind charges $12 a seat.")
    story.say("One answer is in.")
    story.end_turn()
    story.idle()
    story.wait(4)
    second.spend(0.4)
    second.report("Contoso charges $9 a seat.")
    story.say("Contoso is cheaper: $9 a seat against $12.")
    story.end_turn()
    return story


def failed_subagent() -> Story:
    story = Story("sesn_01FailedSubagent00000000", title="Audit the dependencies")
    story.user("Audit our dependencies' licences.")
    auditor = story.delegate("List every dependency with its licence.", "auditor")
    story.say("The audit has started.")
    story.end_turn()
    story.wait(3)
    auditor.fail("model_overloaded_error")
    story.say("I found no licence problems.")
    story.end_turn()
    return story


def queued_message() -> Story:
    story = Story("sesn_01QueuedMessage000000000", title="Draft the changelog")
    story.user("Draft the changelog.")
    story.think()
    story.queue("Also translate it into French.")
    story.say("The changelog is drafted.")
    story.end_turn()
    story.wait(1)
    story.pick_up()
    story.say("The French version is ready too.")
    story.end_turn()
    return story


def failed_run_then_summary() -> Story:
    story = Story("sesn_01FailedRunThenSummary00", title="Reconcile the accounts", budget_usd=10)
    story.user("Reconcile December's accounts.")
    run = story.start_run("Reconciliation", ["Match"])
    story.end_turn()
    run.phase("Match")
    run.thread("Match payments to invoices.").spend(1.2)
    story.wait(5)
    run.end(error="timeout_error", message="The run's lifetime is over.")
    summary = story.start_run("Summary")
    summary.thread("Sum up what was matched.").finish("412 of 900 payments are matched.")
    summary.end()
    story.say("Here is the summary of the reconciliation.")
    story.end_turn()
    return story


def outcome_not_satisfied() -> Story:
    story = Story("sesn_01OutcomeNotSatisfied000", title="Forecast revenue")
    story.define_outcome("A revenue forecast", "It covers 12 months and cites its sources.", max_iterations=2)
    story.say("Here is the forecast.")
    story.grade("needs_revision", "It cites no sources.")
    story.say("I added the sources.")
    story.grade("max_iterations_reached", "It covers only six months.")
    story.say("The forecast is ready.")
    story.end_turn()
    return story


def stranded_worker_call() -> Story:
    story = Story("sesn_01StrandedWorkerCall0000", title="Rotate the logs", environment="self_hosted")
    story.user("Rotate the logs.")
    story.worker_tool("bash", {"command": "logrotate /etc/logrotate.conf"})
    story.block()
    story.wait(600)
    return story


STORIES: list[Callable[[], Story]] = [
    plain_turn,
    contract_review,
    run_paused_at_budget,
    second_run,
    confirmation_on_run_thread,
    late_advice,
    interrupt,
    reconnect,
    subagents_outlast_primary,
    failed_subagent,
    queued_message,
    failed_run_then_summary,
    outcome_not_satisfied,
    stranded_worker_call,
]


def make(folder: Path) -> list[Path]:
    return [tell().save(folder / f"{tell.__name__.replace('_', '-')}.jsonl") for tell in STORIES]


if __name__ == "__main__":
    make(Path(__file__).parent)
