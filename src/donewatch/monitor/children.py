"""Reads child threads' own events, which the session's stream does not carry."""

from collections.abc import Collection
from contextlib import suppress

from donewatch.api.budget import Priority
from donewatch.api.paging import events_path, pages
from donewatch.errors import ContactError, CredentialsError, Refused, SessionNotFound
from donewatch.monitor.monitor import Monitor
from donewatch.state.position import NEVER, At
from donewatch.tasks import for_each

_AT_ONCE = 12


async def read_child(monitor: Monitor, thread_id: str) -> None:
    """A thread that cannot be read is noted as such, and harms no other."""
    try:
        async for page in pages(monitor.client, events_path(monitor.session_id, thread_id)):
            monitor.journal.note("thread_events", thread_id=thread_id, events=page.items)
    except (ContactError, CredentialsError, Refused, SessionNotFound) as error:
        monitor.journal.note("thread_unread", thread_id=thread_id, message=str(error))


async def read_children(monitor: Monitor, thread_ids: Collection[str]) -> None:
    done = failures_in_a_row = 0

    async def read(thread_id: str) -> None:
        nonlocal done, failures_in_a_row
        # In an outage, each of a thousand threads would otherwise be retried in turn.
        if failures_in_a_row >= _AT_ONCE and monitor.client.trouble:
            monitor.journal.note("thread_unread", thread_id=thread_id, message=str(monitor.client.trouble))
        else:
            await read_child(monitor, thread_id)
        failures_in_a_row = failures_in_a_row + 1 if thread_id in monitor.state.unread_threads else 0
        done += 1
        monitor.journal.progress("reading threads", done, len(thread_ids))

    persisted, monitor.client.persists = monitor.client.persists, False
    try:
        await for_each(thread_ids, read, _AT_ONCE)
    finally:
        monitor.client.persists = persisted


async def read_askers(monitor: Monitor, only_if_working: bool = False) -> None:
    """The children whose calls seem to wait. One that works may have had its answer."""
    threads = monitor.state.ledger.threads
    askers = {wait.call.thread_id or "" for wait in monitor.state.waits()}
    askers = askers & threads.working.keys() if only_if_working else askers
    await read_children(monitor, [thread for thread in askers if thread and not threads.is_primary(thread)])


async def read_changed(monitor: Monitor, since: At) -> None:
    """The thread list, and every child but those that had stopped by then."""
    with suppress(Refused):
        await monitor.feed.list_threads(Priority.CATCH_UP)
    state = monitor.state
    known = [thread for thread in state.ledger.threads.by_id.values() if thread.is_child]
    unchanged = {thread.id for thread in known if NEVER < thread.stopped_at <= since and not thread.works}
    listed = [thread["id"] for thread in state.listed_threads.values() if thread.get("parent_thread_id")]
    every_child = dict.fromkeys([*(thread.id for thread in known), *listed])
    await read_children(monitor, [child for child in every_child if child not in unchanged])
