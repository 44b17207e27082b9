"""Writes a recording so that it is readable up to its last event, whenever the process dies."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from donewatch.errors import RecordingError, UsageError
from donewatch.events.wire import Json, encode
lazy from donewatch.recording.redact import Redactor


def refuse_to_overwrite(path: Path) -> None:
    if path.is_file() and path.stat().st_size:
        raise UsageError(f"{path} exists; choose another name, or ask to overwrite it (--overwrite)")


class Writer:
    """The file is made at once, so that a bad path shows before anything is sent. `-` is stdout."""

    def __init__(
        self, target: str | os.PathLike[str], *, redact: bool = False, overwrite: bool = False
    ) -> None:
        self._path = None if target == "-" else Path(target)
        self._name = str(self._path or "stdout")
        self._redactor = Redactor() if redact else None
        self._whole_bytes = 0
        self._is_broken = False
        try:
            if self._path and not overwrite:
                refuse_to_overwrite(self._path)
            # A recording holds what the agent read and wrote, so it is the user's alone.
            flags = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)
            self._file = os.open(self._path, flags, 0o600) if self._path else os.dup(sys.stdout.fileno())
        except OSError as error:
            raise RecordingError(f"cannot write {self._name}: {error.strerror or error}") from None
        self._held: list[Json] | None = []

    def write(self, records: list[Json]) -> None:
        if self._is_broken:
            return
        if self._held is not None:
            # Until the session has answered, a file that is to be overwritten stays as it is.
            self._held += records
            if not any(record.get("type") == "donewatch.session" for record in records):
                return
            records, self._held = self._held, None
            self._cut_to(0)
        lines = b"\n".join(map(encode, map(self._redactor, records) if self._redactor else records)) + b"\n"
        written = 0
        try:
            while written < len(lines):
                written += os.write(self._file, memoryview(lines)[written:])
        except OSError as error:
            self._is_broken = True
            self._cut_to(self._whole_bytes + lines.rfind(b"\n", 0, written) + 1)
            raise RecordingError(f"cannot write the recording to {self._name}: {error.strerror}") from None
        self._whole_bytes += written

    def close(self) -> None:
        os.close(self._file)
        if self._held is not None and self._path and self._path.is_file() and not self._path.stat().st_size:
            self._path.unlink()

    def _cut_to(self, length: int) -> None:
        if self._path:
            with suppress(OSError):  # A pipe or a device has no length.
                os.ftruncate(self._file, length)
