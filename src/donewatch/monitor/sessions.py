"""The workspace's sessions."""

from collections.abc import AsyncIterator, Mapping, Sequence

from donewatch.api.client import Client, path_of
from donewatch.api.paging import pages
from donewatch.events.wire import Json, dig, stamp_seconds


async def find_sessions(
    client: Client,
    statuses: Sequence[str] = (),
    metadata: Mapping[str, str] = frozendict(),
    older_than: float | None = None,
) -> AsyncIterator[Json]:
    """Newest first. Every filter is applied here too, since the result may be piped into `stop`."""
    hints = {"statuses[]": list(statuses)} if statuses else {}
    seen: set[str] = set()
    query = {"include_archived": "true"} if "terminated" in statuses else {}
    async for page in pages(client, path_of("sessions"), query, hints=hints, size=100):
        now = client.service.time.now()
        for session in page.items:
            age = now - (stamp_seconds(session.get("created_at")) or now)
            if (
                str(session.get("id")) not in seen
                and (not statuses or session.get("status") in statuses)
                and all(dig(session, "metadata", key) == value for key, value in metadata.items())
                and (older_than is None or age > older_than)
            ):
                seen.add(str(session.get("id")))
                yield session
