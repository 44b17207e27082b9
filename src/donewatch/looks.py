"""The symbol and the colour of each state, for the command and the dashboard alike."""

from donewatch.verdict import State

# Those that need attention come first: tables of sessions are sorted so.
LOOKS = {
    State.BLOCKED: ("◆", "yellow"),
    State.BUDGET_REACHED: ("$", "magenta"),
    State.STALLED: ("▲", "yellow"),
    State.UNDETERMINED: ("?", "magenta"),
    State.FAILED: ("✗", "red"),
    State.INTERRUPTED: ("■", "magenta"),
    State.TERMINATED: ("■", "red"),
    State.WORKING: ("●", "cyan"),
    State.NOT_STARTED: ("○", ""),
    State.DONE: ("✓", "green"),
}
