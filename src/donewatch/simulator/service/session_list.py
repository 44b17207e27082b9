"""The list of sessions: its filters, and cursors that lead both ways."""

from collections.abc import Iterable

from starlette.datastructures import QueryParams

from donewatch.simulator.service.paging import Paging, statuses_in
from donewatch.simulator.service.refusal import Refusal
from donewatch.simulator.service.session import LiveSession
from donewatch.simulator.wire import Json, encode


def list_sessions(
    sessions: Iterable[LiveSession], query: QueryParams, paging: Paging
) -> tuple[list[bytes], str | None, str | None]:
    """A page, and the cursors of the next and the previous one.

    A cursor holds a time and not a position, since a story that is added can have begun long ago.
    """
    if paging.place and paging.place[0] and not paging.since <= paging.place[0] < paging.before:
        raise Refusal("page: the cursor is outside the time filter")
    statuses = statuses_in(query)
    found: dict[tuple[int, int], Json] = {}
    for number, live in enumerate(sessions):
        store, session = live._store, live.session
        if store.deleted or not paging.since <= store.created < paging.before:
            continue
        if (not statuses or session["status"] in statuses) and _matches(session, query):
            found[store.created, number] = session

    keys = sorted(found, reverse=paging.descending)
    # The cursor of a previous page has its number inverted, and names the last session on that page.
    created, number = paging.place or (0, 0)
    key = (created, ~number if number < 0 else number)
    ahead = sum(each > key if paging.descending else each < key for each in keys) if created else 0
    if number < 0:
        end = ahead + (key in found)
        start = max(0, end - paging.limit)
    else:
        start, end = ahead, ahead + paging.limit
    following = paging.cursor(*keys[end]) if end < len(keys) else None
    previous = paging.cursor(keys[start - 1][0], ~keys[start - 1][1]) if start else None
    return [encode(found[each]) for each in keys[start:end]], following, previous


def _matches(session: Json, query: QueryParams) -> bool:
    agent = session["agent"]
    stores = [each.get("memory_store_id") for each in session["resources"]]
    return (
        (not session["archived_at"] or query.get("include_archived") == "true")
        and query.get("agent_id") in (None, agent["id"])
        and ("agent_id" not in query or query.get("agent_version") in (None, str(agent["version"])))
        and query.get("deployment_id") in (None, session.get("deployment_id"))
        and query.get("memory_store_id") in (None, *stores)
    )
