"""The verdict on events that the caller already holds."""

import time
from datetime import datetime
from math import inf
from typing import Any

from donewatch.errors import UsageError
from donewatch.events.wire import Json, decode, format_stamp
from donewatch.settings import Duration, criteria_from
from donewatch.state.session import SessionState, is_note
from donewatch.verdict import Verdict


class Tracker:
    """Judges a session from the events that it is fed, in any order and with any repeats. It does no I/O.

    It knows only what it is given: feed it the history as well as the stream, and again after a drop.
    """

    def __init__(
        self,
        session_id: str | None = None,
        *,
        after: str | None = None,
        grace: Duration = 60,
        stall_timeout: Duration = 300,
        strict: bool = False,
        fail_on: str | list[str] | tuple[str, ...] = (),
    ) -> None:
        self._state = SessionState(session_id, criteria_from(grace, stall_timeout, strict, fail_on))
        self._state.anchor = after

    def feed(self, event: Any) -> None:
        """Take an event, the session or a thread: a dict, JSON text, or an object of the official SDK."""
        record = event if type(event) is dict else _as_dict(event)
        if record.get("type") == "session":
            self._state.note({"type": "donewatch.session", "session": record})
        elif record.get("type") == "session_thread":
            self._state.note({"type": "donewatch.threads", "threads": [record]})
        elif is_note(record):
            # A recording's own settings must not replace those that the caller chose.
            criteria = self._state.criteria
            self._state.note(record)
            self._state.criteria = criteria
        else:
            self._state.history.add((record,))

    def verdict(self, now: datetime | float | None = None) -> Verdict:
        """The verdict at `now`, a datetime or Unix time. By default that is this machine's time.

        Queued input has no stamp, so its grace starts at the first verdict that sees it.
        """
        if now is None:
            now = time.time()
        elif isinstance(now, datetime):
            now = now.timestamp()
        if self._state.has_unsighted_input and now < inf:
            self._state.note({"type": "donewatch.queued", "at": format_stamp(now)})
        return self._state.verdict(now)


def _as_dict(event: Any) -> Json:
    if isinstance(event, str | bytes | bytearray):
        try:
            event = decode(event)
        except ValueError as error:
            raise UsageError(f"the event is not JSON: {error}") from None
    elif hasattr(event, "model_dump"):
        event = event.model_dump(exclude_unset=True, warnings=False)
    if not isinstance(event, dict):
        raise UsageError(f"an event is a dict, a JSON object or an SDK event, not {type(event).__name__}")
    return event
