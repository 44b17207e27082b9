"""What a child's own events say of it: its task, and why it failed if it did.

They are kept apart from the session's events, because they can hold a `session.status_idle`.
"""

from collections.abc import Iterable
lazy from hashlib import sha256

from donewatch.events.wire import Json, dig, stamp_seconds, text_of
from donewatch.state.threads import NO_FAULT, Failure, Thread

NO_REPORT = Failure("no_report", "it stopped without reporting")

_PROMPTS = ("user.message", "agent.thread_message_received")
_WORK = ("agent.message", "agent.thread_message_sent")
_CALLS = ("agent.tool_use", "agent.mcp_tool_use", "agent.custom_tool_use")
_IDLES = ("session.status_idle", "session.thread_status_idle")
_TASK_LENGTH = 2000


class Account:
    """Reading the same events again changes nothing."""

    task: str | None = None
    task_digest: str | None = None
    """Threads with the same digest had the same task."""
    has_events = False
    has_finished = False
    failure: Failure | None = None

    def __init__(self) -> None:
        self.denied_calls: dict[str, str] = {}
        self._worked = self._spoke = 0.0
        self._error: tuple[float, str, str] | None = None
        self._idle: tuple[float, str] | None = None

    def read(self, events: Iterable[Json]) -> None:
        for event in events:
            self.has_events = True
            kind, time = event.get("type"), stamp_seconds(event.get("processed_at")) or 0.0
            if kind in _PROMPTS and self.task is None and (prompt := text_of(event.get("content"))):
                self.task = prompt[:_TASK_LENGTH]
                self.task_digest = sha256(ascii(prompt.split()).encode()).hexdigest()
            elif kind in _WORK or kind in _CALLS:
                self._worked = max(self._worked, time)
                self._spoke = max(self._spoke, time) if kind in _WORK else self._spoke
                if event.get("evaluated_permission") == "deny":
                    self.denied_calls[str(event.get("id"))] = str(event.get("name"))
            elif kind == "session.error" and dig(event, "error", "retry_status", "type") != "retrying":
                error = (time, str(dig(event, "error", "type")), str(dig(event, "error", "message") or ""))
                self._error = max(self._error or error, error)
            elif kind in _IDLES and (self._idle is None or time >= self._idle[0]):
                self._idle = (time, str(dig(event, "stop_reason", "type")))
        self.failure = self._judge()

    def _judge(self) -> Failure | None:
        reason = self._idle[1] if self._idle and self._idle[0] >= self._worked else None
        self.has_finished = reason == "end_turn" or (reason is None and self._spoke == self._worked > 0)
        if self._error and (self._error[0] >= self._worked or reason == "retries_exhausted"):
            return Failure(*self._error[1:])
        return Failure(reason) if reason and reason not in NO_FAULT else None


def failure_of(thread: Thread, account: Account | None) -> Failure | None:
    """Why a child failed, if it did. Its own events know best, where they have been read."""
    if account and account.failure:
        return account.failure
    return thread.failure if thread.has_failed else None
