"""What is checked once the work is over and before `done` is said. Each result is a note in the journal."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from posixpath import normpath

from donewatch.api.client import path_of
from donewatch.api.paging import everything
from donewatch.errors import ContactError, SessionNotFound
from donewatch.events.wire import OUTPUTS_FOLDER, encode
from donewatch.log import log
from donewatch.monitor.children import read_children
from donewatch.monitor.monitor import Monitor
from donewatch.state.position import seconds
from donewatch.text import count, one_line
from donewatch.verdict import State
lazy from donewatch.audit.downloads import Downloader
lazy from donewatch.events.objects import OutputFile, Session
lazy from donewatch.shell import Command

# Files reach the list some seconds after the idle.
_LOOKS_FOR_EXPECTED = (0.5, 0.5, 1.0, 2.0, 3.0, 3.0)
_LISTED_WITHIN = 6.0
_SHORTEST_SECOND_LOOK = 2.0


async def run(
    monitor: Monitor, expected: Mapping[str, int], outputs: Path | None, command: str | None
) -> None:
    """The outputs are saved whatever the verdict. The rest matters only to a `done`."""
    is_done = monitor.decision().state is State.DONE and "max_cost" not in monitor.state.checks
    monitor.publish()
    if is_done and "threads" in monitor.state.criteria.checks:
        await check_threads(monitor)
    if is_done and expected:
        await check_expected(monitor, expected)
    if outputs and (is_done or not monitor.feed.is_deleted):
        await save_outputs(monitor, outputs)
    if command and monitor.verdict().reason == "checking":
        await verify(monitor, command, outputs)


def _note(monitor: Monitor, name: str, has_passed: bool, message: str = "") -> None:
    monitor.journal.note(
        "check", name=name, state=State.DONE if has_passed else State.FAILED, message=message
    )


async def check_threads(monitor: Monitor) -> None:
    """The session's stream does not show every failure of a run's thread; their own events do."""
    await read_children(monitor, monitor.state.unchecked_threads)
    if unread := [
        thread for thread in monitor.state.unchecked_threads if thread in monitor.state.unread_threads
    ]:
        cause = monitor.state.unread_threads[unread[0]]
        raise ContactError(f"the work is over, but {count(len(unread), 'thread')} could not be read: {cause}")
    _note(monitor, "threads", True)


async def list_outputs(monitor: Monitor) -> list[OutputFile]:
    """A mounted input has a copy among the session's files. It is no output."""
    query = {"scope_id": monitor.session_id, "beta": "true"}
    try:
        listed = await everything(monitor.client, path_of("files"), query)
    except SessionNotFound as error:
        raise ContactError(f"the work is over, but the list of its files is {error}") from None
    session = Session.from_service(monitor.state.session or {})
    inputs = {resource.get("file_id") for resource in session.resources or ()}
    files = {file.id: file for file in map(OutputFile.from_service, listed)}
    return [file for file in files.values() if file.id not in inputs and file.downloadable is not False]


def _matching(files: list[OutputFile], glob: str) -> list[OutputFile]:
    return [
        f for f in files if fnmatchcase(f.filename, glob) or fnmatchcase(f.filename.rpartition("/")[2], glob)
    ]


def _names(files: list[OutputFile]) -> int:
    return len({normpath(file.filename).removeprefix(OUTPUTS_FOLDER) for file in files})


async def check_expected(monitor: Monitor, expected: Mapping[str, int]) -> None:
    for delay in (0, *_LOOKS_FOR_EXPECTED):
        await monitor.clock.sleep(delay)
        files = await list_outputs(monitor)
        too_few = [glob for glob, wanted in expected.items() if _names(_matching(files, glob)) < wanted]
        if not too_few:
            break
    task_began = seconds(monitor.state.ledger.task_at)
    findings = []
    for glob in too_few or expected:
        found = _matching(files, glob)
        names = _names(found)
        recent = _names(
            [file for file in found if not file.created_at or file.created_at.timestamp() >= task_began]
        )
        remarks = [f"{count(len(found) - names, 'repeat')} not counted"] if len(found) > names else []
        remarks += [f"{names - recent} from before this task"] if names > recent else []
        finding = f"expected {expected[glob]} of {glob}, found {names}"
        findings.append(f"{finding} ({', '.join(remarks)})" if remarks else finding)
    _note(monitor, "expect", not too_few, "; ".join(findings))


async def save_outputs(monitor: Monitor, directory: Path) -> None:
    downloader = Downloader(monitor, directory)
    wait = max(_SHORTEST_SECOND_LOOK, _LISTED_WITHIN - monitor.situation().quiet)
    second_look = monitor.clock.elapsed() + wait
    await downloader.fetch(await list_outputs(monitor))
    await monitor.clock.sleep(max(0, second_look - monitor.clock.elapsed()))
    await downloader.fetch(await list_outputs(monitor))
    downloader.raise_failures()
    saved = f"{count(len(downloader.saved), 'file')} saved in {directory}"
    log.info("%s", saved)
    _note(monitor, "outputs", True, saved)


async def verify(monitor: Monitor, command_line: str, directory: Path | None) -> None:
    variables = {"DONEWATCH_SESSION_ID": monitor.session_id}
    if directory:
        variables["DONEWATCH_OUTPUTS"] = str(directory.resolve())
    stdin = encode(monitor.verdict().to_dict()) + b"\n"
    command = Command(command_line, monitor.client.service, stdin, variables)
    try:
        code = await command.exit_code()
    finally:
        command.kill()
        lines = command.take_output().splitlines()
    for line in lines:
        log.info("verify: %s", line)
    last_words = f": {one_line(lines[-1])}" if lines else ""
    _note(
        monitor,
        "verify",
        not code,
        f"the verify command exited with {code}{last_words}" if code else "verified",
    )
