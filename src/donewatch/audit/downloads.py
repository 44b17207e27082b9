"""Saves output files. The model chose their names, so none is trusted to be safe or unique."""

import filecmp
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count as counting
from itertools import groupby
from pathlib import Path
from secrets import token_hex

from donewatch.api.client import path_of
from donewatch.api.faults import Transient
from donewatch.errors import ContactError, RecordingError, Undetermined
from donewatch.events.objects import OutputFile
from donewatch.events.wire import OUTPUTS_FOLDER
from donewatch.monitor.monitor import Monitor
from donewatch.tasks import for_each
from donewatch.text import count, one_line, printable

_AT_ONCE = 8
_MAX_DEPTH = 12
_MAX_NAME_BYTES = 200


def safe_parts(filename: str) -> list[str]:
    """The folders and the name under which a file may be saved."""
    parts = re.split(r"[/\\]", printable(filename).removeprefix(OUTPUTS_FOLDER))
    names = [_safe_name(part) for part in parts if part.strip(". ")]
    return names[-_MAX_DEPTH:] or ["unnamed"]


def _safe_name(part: str) -> str:
    name = re.sub(r'[<>:"|?*\t\n\ufffd]', "_", part).rstrip(". ")
    # Git would run what it finds under .git, and Windows takes some names for devices.
    if re.fullmatch(r"(?i)\.git|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name):
        name = "_" + name
    if len(name.encode()) > _MAX_NAME_BYTES:
        suffix = Path(name).suffix[:10]
        name = name.encode()[: _MAX_NAME_BYTES - 40].decode(errors="ignore") + suffix
    return name


def _candidates(path: Path) -> Iterator[Path]:
    yield path
    for number in counting(2):
        yield path.with_name(f"{path.stem} ({number}){path.suffix}")


class Downloader:
    def __init__(self, monitor: Monitor, directory: Path) -> None:
        self.saved: dict[str, Path] = {}
        self._monitor, self._directory = monitor, directory
        self._failures: dict[str, str] = {}
        self._taken: set[Path] = set()

    async def fetch(self, files: list[OutputFile]) -> None:
        new = [file for file in files if file.id not in self.saved and file.id not in self._failures]
        total = len(self.saved) + len(self._failures) + len(new)
        # Of files with one name, the newest gets it.
        new.sort(key=lambda file: (file.filename, -(file.created_at.timestamp() if file.created_at else 0)))

        async def fetch_namesakes(namesakes: list[OutputFile]) -> None:
            for file in namesakes:
                try:
                    await self._save(file)
                except Undetermined as error:
                    self._failures[file.id] = f"{one_line(file.filename, 80)}: {error}"
                except OSError as error:
                    raise RecordingError(
                        f"cannot save the outputs in {self._directory}: {error.strerror}"
                    ) from None
                self._monitor.journal.progress("saving outputs", len(self.saved) + len(self._failures), total)

        groups = [list(group) for _, group in groupby(new, key=lambda file: file.filename)]
        await for_each(groups, fetch_namesakes, _AT_ONCE)

    def raise_failures(self) -> None:
        if self._failures:
            first = next(iter(self._failures.values()))
            raise ContactError(
                f"the work is over, but {count(len(self._failures), 'file')} did not download: {first}"
            )

    async def _save(self, file: OutputFile) -> None:
        client = self._monitor.client
        self._directory.mkdir(parents=True, exist_ok=True)
        partial = self._directory / f".donewatch-{token_hex(8)}.part"

        async def download() -> None:
            async with client.open(
                "GET", path_of("files", file.id, "content"), query={"beta": "true"}
            ) as response:
                with partial.open("wb") as target:
                    async for chunk in response.aiter_bytes():
                        target.write(chunk)
                        if file.size_bytes is not None and target.tell() > file.size_bytes:
                            break
                    if file.size_bytes not in (None, target.tell()):
                        raise Transient(f"got {target.tell()} bytes of {file.size_bytes}")

        try:
            await client.retrying(download, persists=False)
            self.saved[file.id] = self._place(partial, safe_parts(file.filename))
        finally:
            partial.unlink(missing_ok=True)

    def _place(self, whole: Path, parts: list[str]) -> Path:
        folder = self._directory
        for part in parts[:-1]:
            # A link could lead out of the directory.
            folder = next(
                path
                for path in _candidates(folder / part)
                if not path.is_symlink() and (path.is_dir() or not path.exists())
            )
            folder.mkdir(exist_ok=True)
        for path in _candidates(folder / parts[-1]):
            with suppress(FileExistsError, IsADirectoryError):
                # A second run into the same directory finds its files already there.
                is_there = (
                    path.is_file() and not path.is_symlink() and filecmp.cmp(path, whole, shallow=False)
                )
                if not is_there or path in self._taken:
                    os.close(os.open(path, os.O_CREAT | os.O_EXCL))
                    whole.replace(path)
                self._taken.add(path)
                return path
        raise AssertionError("the candidates never run out")
