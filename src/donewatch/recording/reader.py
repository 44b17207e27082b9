"""Reads our recordings, and what users already have, as one run of records in the list's order."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from itertools import chain, islice, pairwise
from typing import IO, Any

from donewatch.errors import RecordingError
from donewatch.events.shapes import EVENT_TYPES
from donewatch.events.wire import MAX_EVENT_BYTES, Json, dig, stamp_seconds
from donewatch.log import log
from donewatch.recording import FORMAT_VERSION
from donewatch.recording.scanner import Damaged, Scanner, TornLastLine

type Source = str | os.PathLike[str]

_SSE_FIELDS = (":", "event:", "data:", "id:", "retry:")
_SAMPLE = 1000


def read_records(source: Source) -> Iterator[Json]:
    """Raises `RecordingError`, with the cause and the line. `-` is stdin."""
    name = "stdin" if source == "-" else os.fspath(source)
    try:
        with open(sys.stdin.fileno() if source == "-" else source, "rb", closefd=source != "-") as file:
            head = file.peek(4096)[:4096]
            encoding = json.detect_encoding(head)
            is_sse = head.decode(encoding, "replace").lstrip().startswith(_SSE_FIELDS)
            with io.TextIOWrapper(file, encoding, errors="replace") as text:
                yield from _oldest_first(_records(Scanner(_sse_data(text) if is_sse else text.read), name))
    except OSError as error:
        raise RecordingError(f"cannot read {name}: {error.strerror or error}") from None
    except Damaged as damage:
        raise RecordingError(f"{name}, {damage}") from None


def _sse_data(text: IO[str]) -> Callable[[int], str]:
    """The JSON in a captured stream. Every other line is left blank, so that line numbers hold."""

    def lines() -> Iterator[str]:
        frame = ""
        for number, whole in enumerate(iter(lambda: text.readline(MAX_EVENT_BYTES), ""), 1):
            line = whole.lstrip("\ufeff \t")
            if len(whole) == MAX_EVENT_BYTES:
                raise Damaged(number, f"an event is larger than the limit of {MAX_EVENT_BYTES // 2**20} MB")
            if line.startswith("data:") and frame not in ("ping", "error"):
                yield line.removeprefix("data:")
                continue
            if line.strip() and not line.startswith(_SSE_FIELDS) and line.endswith("\n"):
                raise Damaged(number, "not a line of an event stream")
            if line.startswith(("event:", "data:")):
                frame = line.removeprefix("event:").strip()[:10]
            yield "\n"

    remaining = lines()
    return lambda size: "".join(islice(remaining, max(1, size // 1000)))


def _records(scanner: Scanner, name: str) -> Iterator[Json]:
    is_history = False
    session: Json | None = None
    session_ids: set[str] = set()
    unfinished_at = 0
    try:
        for value in scanner.values():
            kind = value.get("type") if type(value) is dict else None
            if type(kind) is str and kind in EVENT_TYPES:
                is_history = True
                yield value
            elif (events := _events_in(value)) is not None:
                if not all(isinstance(dig(event, "type"), str) for event in events):
                    raise Damaged(
                        scanner.line, "the page that ends here holds something that is not an event"
                    )
                is_history |= not events or any(event["type"] in EVENT_TYPES for event in events)
                unfinished_at = scanner.line if value.get("next_page") or value.get("has_more") else 0
                session = value["session"] if isinstance(value.get("session"), dict) else session
                yield from events
            elif kind == "session":
                session = value
            elif kind == "error":
                raise Damaged(
                    scanner.line, f"an error from the service, not an event: {dig(value, 'error', 'type')}"
                )
            elif not isinstance(kind, str):
                raise Damaged(scanner.line, "not an event: it has no type")
            elif kind != "ping":
                if kind.startswith("donewatch."):
                    _check_note(value, session_ids, scanner)
                    is_history = True
                yield value
    except TornLastLine as torn:
        if not is_history:
            raise
        log.warning("%s, %s and was skipped", name, torn)
    if unfinished_at:
        raise Damaged(unfinished_at, "the last page has a next_page, so the history is incomplete")
    if not is_history and not session:
        raise RecordingError(f"{name} is empty, or holds no events of a session")
    if session:
        # An export's session object describes how its events ended.
        yield {"type": "donewatch.session", "session": session}


def _events_in(value: Any) -> list[Json] | None:
    if isinstance(value, dict) and value.get("type") in (None, "list"):
        events = value.get("data", value.get("events"))
        return events if isinstance(events, list) else None
    return None


_NOTE_FIELDS: dict[str, dict[str, type | tuple[type, ...]]] = {
    "recording": {"session_id": (str, type(None)), "settings": (dict, type(None))},
    "session": {"session": dict},
    "threads": {"threads": list},
    "thread_events": {"thread_id": str, "events": list},
    "thread_unread": {"thread_id": str, "message": str},
    "outputs": {"files": list},
    "environment": {"kind": str},
    "anchor": {"event_id": str},
    "queued": {"at": str},
    "answer": {"call_id": str},
    "page": {"more": bool},
    "deleted": {"at": str},
    "check": {"name": str, "state": str, "message": str},
    "failure": {"reason": str, "message": str},
    "end": {"at": str},
}


def _check_note(note: Json, session_ids: set[str], scanner: Scanner) -> None:
    kind = note["type"].removeprefix("donewatch.")
    if kind == "recording" and note.get("version") != FORMAT_VERSION:
        version = repr(note.get("version"))[:20]
        raise Damaged(
            scanner.line, f"format version {version} is not one that this release reads; upgrade donewatch"
        )
    for field, expected in _NOTE_FIELDS.get(kind, {}).items():
        value = note.get(field)
        is_sound = not isinstance(value, list) or all(isinstance(item, dict) for item in value)
        if not (isinstance(value, expected) and is_sound) or (field == "at" and not stamp_seconds(value)):
            raise Damaged(scanner.line, f"{note['type']} has no readable {field}")
    if kind == "recording" and note.get("session_id"):
        session_ids.add(note["session_id"])
        if len(session_ids) > 1:
            raise Damaged(scanner.line, "a recording of another session begins here")


def _oldest_first(records: Iterator[Json]) -> Iterator[Json]:
    """Stamps give the order, but ties need the list's, so a newest-first file is turned round."""
    sample = list(islice(records, _SAMPLE))
    times = filter(None, (stamp_seconds(record.get("processed_at")) for record in sample))
    trend = sum((later > earlier) - (later < earlier) for earlier, later in pairwise(times))
    if trend >= 0 or sample[0]["type"] == "donewatch.recording":
        return chain(sample, records)
    sample += records
    is_ours = sample[-1]["type"] == "donewatch.recording"
    closing = [sample.pop()] if sample[-1]["type"] == "donewatch.session" and not is_ours else []
    return chain(reversed(sample), closing)
