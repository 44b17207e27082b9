"""What a child's own events say of it: its task, why it failed if it did, and who redid the task.

They are kept apart from the session's events, because they can hold a `session.status_idle`.
"""

from collections.abc import Iterable, Mapping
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


class Finishers:
    """Those of some threads, none of them failed, whose own events show which task they finished."""

    def __init__(self, threads: Iterable[Thread], accounts: Mapping[str, Account]) -> None:
        self._accounts = accounts
        self.by_task: dict[str, list[Thread]] = {}
        for thread in threads:
            account = accounts.get(thread.id)
            has_finished = thread.stop_reason == "end_turn" or (account and account.has_finished)
            if account and account.task_digest and has_finished and not thread.works:
                self.by_task.setdefault(account.task_digest, []).append(thread)

    def who_redid(self, failed: Thread) -> str | None:
        account = self._accounts.get(failed.id)
        for twin in self.by_task.get(account.task_digest or "", ()) if account else ():
            # The same words to another agent, or before this attempt, are a different piece of work.
            is_same_work = twin.name == failed.name or failed.run or twin.created_at > failed.stopped_at
            if is_same_work and twin.stopped_at > failed.created_at:
                return twin.id
        return None
