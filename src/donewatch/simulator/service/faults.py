"""Faults on demand, and which request each one hits."""

import threading
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Literal, get_args

type RouteName = Literal[
    "sessions",
    "session",
    "update",
    "archive",
    "delete",
    "events",
    "send",
    "stream",
    "threads",
    "thread",
    "archive_thread",
    "thread_events",
    "thread_stream",
    "files",
    "file",
    "download",
    "environment",
]
type RequestFault = Literal[
    "status",
    "rate_limit",
    "spend_cap",
    "html",
    "redirect",
    "hang",
    "drop",
    "lost_reply",
    "cut_body",
    "repeat_cursor",
    "reject_types",
    "reject_limit",
]
type StreamFault = Literal[
    "cut",
    "cut_frame",
    "close",
    "error_frame",
    "heartbeats_only",
    "half_open",
    "endless_line",
    "duplicates",
    "replay_history",
]

ROUTES = frozenset(get_args(RouteName.__value__))
REQUEST_FAULTS = frozenset(get_args(RequestFault.__value__))
STREAM_FAULTS = frozenset(get_args(StreamFault.__value__))
STREAMS = frozenset({"stream", "thread_stream"})
DEFAULT_ROUTES = {
    **dict.fromkeys(STREAM_FAULTS, STREAMS),
    "lost_reply": frozenset({"send"}),
    "cut_body": ROUTES - STREAMS,
    "repeat_cursor": frozenset({"events"}),
}


@dataclass(eq=False)
class Fault:
    kind: RequestFault | StreamFault
    route: RouteName | None = None
    session_id: str | None = None
    times: int | None = 1
    after: int = 0
    status: int | None = None
    retry_after: float | None = None
    headers: dict[str, str] = field(default_factory=dict)
    hits: int = 0
    """How many times it has struck."""

    def __post_init__(self) -> None:
        if self.kind not in REQUEST_FAULTS | STREAM_FAULTS:
            known = ", ".join(sorted(REQUEST_FAULTS | STREAM_FAULTS))
            raise ValueError(f"no fault is called {self.kind!r}; there are {known}")
        if self.route is not None and self.route not in ROUTES:
            raise ValueError(f"no route is called {self.route!r}; there are {', '.join(sorted(ROUTES))}")

    def clear(self) -> None:
        """Strike no more."""
        self.times = 0

    @property
    def is_spent(self) -> bool:
        return self.times is not None and self.hits >= self.times

    def aims_at(self, route: str, session_id: str | None) -> bool:
        on_route = route == self.route if self.route else route in DEFAULT_ROUTES.get(self.kind, ROUTES)
        return on_route and self.session_id in (None, session_id)


class Faults:
    def __init__(self) -> None:
        self._armed: list[Fault] = []
        self._lock = threading.Lock()

    def add(self, fault: Fault) -> None:
        with self._lock:
            self._armed.append(fault)

    def clear(self) -> None:
        with self._lock:
            for fault in self._armed:
                fault.clear()

    def take(self, kinds: Container[str], route: str, session_id: str | None) -> Fault | None:
        """The oldest fault that strikes here, counted as having struck."""
        with self._lock:
            self._armed = [fault for fault in self._armed if not fault.is_spent]
            for fault in self._armed:
                if fault.kind not in kinds or not fault.aims_at(route, session_id):
                    continue
                if fault.after and fault.kind in REQUEST_FAULTS:
                    fault.after -= 1
                    continue
                fault.hits += 1
                return fault
        return None


class Cut(Exception):
    """Raised while replying, to close the connection with the reply unfinished."""
