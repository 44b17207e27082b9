"""What stops and restarts a whole session: interrupts and the budget."""

from donewatch.simulator.ledger import ADVISOR
from donewatch.simulator.story import moves
from donewatch.simulator.story.script import Reply, Script
from donewatch.simulator.wire import Json

RESTART_AFTER_RAISE = 1_700_000


def interrupt(script: Script, event: Json, *, pause_runs: bool = True) -> None:
    ledger = script.ledger
    target = event.get("session_thread_id")
    session_wide = target is None
    unfinished = ledger.status != "idle" or bool(ledger.calls)
    hit = dict.fromkeys([*ledger.working, *(call.child or ledger.primary for call in ledger.calls.values())])
    if not session_wide:
        # Aimed at a run's thread, an interrupt stops nothing.
        hit = {each: None for each in hit if each == target and not ledger.threads[each].run}
    elif not pause_runs:
        hit = {each: None for each in hit if not ledger.threads[each].run}

    for call_id, call in list(ledger.calls.items()):
        owner = call.child or ledger.primary
        if owner in hit and not ledger.threads[owner].run:
            moves.close_request(script, call.child)
            moves.server_result(script, call_id, call, "Interrupted.", is_error=True)
    script.write("user.interrupt", event)
    for thread_id in hit:
        moves.idle_thread(script, None if thread_id == ledger.primary else thread_id, "end_turn")
        if ledger.threads[thread_id].name == ADVISOR:
            moves.terminate_thread(script, thread_id)
    if session_wide and pause_runs:
        _set_runs(script, "running", "idle")
        script.cue("runs_interrupted", {})
    if target in (None, ledger.primary) and (outcome := ledger.active_outcome):
        moves.end_outcome(script, outcome, "interrupted", "The session was interrupted.")
    if unfinished and not ledger.busy and (session_wide or hit):
        moves.idle_session(script, "requires_action" if ledger.calls else "end_turn")


def reach_budget(script: Script) -> None:
    ledger = script.ledger
    if ledger.budget is not None and ledger.cents is not None and ledger.cents < ledger.budget:
        script.cue("spend", {"cents": ledger.budget - ledger.cents, "thread": ledger.primary})
    for thread_id in list(ledger.working):
        moves.idle_thread(script, None if thread_id == ledger.primary else thread_id, "budget_reached")
    pause_at_budget(script)


def pause_at_budget(script: Script) -> None:
    """Model requests that are under way stay open, for the rest of the story has their ends."""
    ledger = script.ledger
    for thread_id in list(ledger.working):
        child = None if thread_id == ledger.primary else thread_id
        moves.thread_status(script, child, "idle", moves.stop("budget_reached", []))
    _set_runs(script, "running", "idle")
    moves.idle_session(script, "requires_action" if ledger.calls else "budget_reached")


def budget_raise(script: Script) -> Reply:
    return ("budget", str(script.ledger.budget_pauses))


def change_budget(script: Script, changes: Json, *, restart: bool = True) -> None:
    """`changes` holds the new `budget`, and whatever else the same request changed."""
    ledger = script.ledger
    was_paused = ledger.is_paused_at_budget
    script.write("session.updated", changes | {"metadata": changes.get("metadata", {})})
    if not restart or not was_paused:
        return
    paused = [each for each, thread in ledger.threads.items() if thread.stop_reason == "budget_reached"]
    if not paused and "idle" not in ledger.open_runs.values():
        moves.idle_session(script, "requires_action" if ledger.calls else "end_turn")
        return
    script.write("session.status_running", gap=RESTART_AFTER_RAISE)
    _set_runs(script, "idle", "running")
    for thread_id in paused:
        moves.wake(script, None if thread_id == ledger.primary else thread_id)


def _set_runs(script: Script, before: str, after: str) -> None:
    for run_id in [each for each, status in script.ledger.open_runs.items() if status == before]:
        script.write(f"workflow_run.status_{after}", {"workflow_run_id": run_id})
