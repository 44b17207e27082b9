"""Says whether a Claude Managed Agents session is truly done, and if not, why not.

verdict = donewatch.wait("sesn_…", timeout=3600)
verdict.raise_for_state()
"""

from donewatch.version import __version__
lazy from donewatch.acting import (
    allow,
    allow_async,
    budget,
    budget_async,
    deny,
    deny_async,
    interrupt,
    interrupt_async,
    send,
    send_async,
    stop,
    stop_async,
)
lazy from donewatch.actions.responder import ToolCall
lazy from donewatch.actions.stop import StopResult
lazy from donewatch.audit.report import Report
lazy from donewatch.audit.setup import Finding
lazy from donewatch.auditing import (
    check,
    check_async,
    list_sessions,
    list_sessions_async,
    report,
    report_async,
)
lazy from donewatch.errors import (
    ContactError,
    CredentialsError,
    DonewatchError,
    NotDone,
    RecordingError,
    Refused,
    SessionNotFound,
    Undetermined,
    UsageError,
    WaitTimeout,
)
lazy from donewatch.replaying import replay
lazy from donewatch.tracker import Tracker
lazy from donewatch.verdict import Blocker, Caveat, RunSummary, State, Verdict
lazy from donewatch.waiting import Update, follow, status, status_async, wait, wait_async
lazy from donewatch.watcher import Watcher

__all__ = [
    "Blocker",
    "Caveat",
    "ContactError",
    "CredentialsError",
    "DonewatchError",
    "Finding",
    "NotDone",
    "RecordingError",
    "Refused",
    "Report",
    "RunSummary",
    "SessionNotFound",
    "State",
    "StopResult",
    "ToolCall",
    "Tracker",
    "Undetermined",
    "Update",
    "UsageError",
    "Verdict",
    "WaitTimeout",
    "Watcher",
    "__version__",
    "allow",
    "allow_async",
    "budget",
    "budget_async",
    "check",
    "check_async",
    "deny",
    "deny_async",
    "follow",
    "interrupt",
    "interrupt_async",
    "list_sessions",
    "list_sessions_async",
    "replay",
    "report",
    "report_async",
    "send",
    "send_async",
    "status",
    "status_async",
    "stop",
    "stop_async",
    "wait",
    "wait_async",
]
