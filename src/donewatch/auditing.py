"""The library's twins of `report`, `check` and `list`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Unpack

from donewatch.audit.report import Report, build_report
from donewatch.audit.setup import Finding, findings
from donewatch.events.objects import Session
from donewatch.events.shapes import STATUSES
from donewatch.recording.reader import Source, read_records
from donewatch.recording.replay import replayed
from donewatch.settings import Duration, chosen_from, optional_seconds, session_id_in
from donewatch.tasks import blocking
lazy from donewatch.api.client import Client
lazy from donewatch.api.service import Access, Service
lazy from donewatch.job import Job
lazy from donewatch.monitor.sessions import find_sessions
lazy from donewatch.plan import options_from
lazy from donewatch.waiting import new_job, raise_unless_answered


def is_file(source: Source) -> bool:
    if not isinstance(source, str):
        return True
    names_a_session = "://" in source or (
        source.startswith("sesn_") and source.replace("-", "_").isidentifier()
    )
    return not names_a_session or ("://" not in source and Path(source).is_file())


def report_from_file(source: Source) -> Report:
    replay = replayed(read_records(source))
    return build_report(replay.state, replay.verdict())


async def report_from_job(job: Job) -> Report:
    return build_report(job.monitor.state, raise_unless_answered(job, await job.run()))


async def report_async(source: Source, **access: Unpack[Access]) -> Report:
    """Ended versus succeeded, for a session or a recording. It reads every child thread's own events."""
    if is_file(source):
        return report_from_file(source)
    return await report_from_job(new_job(os.fspath(source), options_from(access, threads=True), "status"))


async def check_async(session: str, *, attended: bool = False, **access: Unpack[Access]) -> list[Finding]:
    """The session's risky settings. `attended` says that someone or something will answer confirmations."""
    session_id = session_id_in(session)
    async with Client(Service(**access)) as client:
        return findings(Session.from_service(await client.session(session_id)), is_attended=attended)


async def list_sessions_async(
    *,
    status: str | Iterable[str] = (),
    metadata: Mapping[str, str] | None = None,
    older_than: Duration | None = None,
    **access: Unpack[Access],
) -> list[Session]:
    """The workspace's sessions, newest first, archived ones only if `terminated` is asked for."""
    statuses, age = (
        chosen_from(STATUSES, status, "a session's status"),
        optional_seconds(older_than, "older_than"),
    )
    async with Client(Service(**access)) as client:
        return [
            Session.from_service(found)
            async for found in find_sessions(client, statuses, metadata or {}, age)
        ]


report = blocking(report_async)
check = blocking(check_async)
list_sessions = blocking(list_sessions_async)
