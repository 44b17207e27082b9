"""The query parameters that lists share, and their cursors."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from zlib import crc32

from starlette.datastructures import QueryParams
from starlette.requests import Request

from donewatch.simulator.service.log import FOREVER
from donewatch.simulator.service.refusal import Refusal
from donewatch.simulator.wire import Json, encode, parse_stamp

STATUSES = ("idle", "running", "rescheduling", "terminated")


class Paging:
    def __init__(self, request: Request, *, limit: int, most: int = 1000, order: str = "asc") -> None:
        self._query = query = request.query_params
        order = query.get("order", order)
        if order not in ("asc", "desc"):
            raise Refusal("order: must be asc or desc")
        asked = query.get("limit", str(limit))
        if not asked.isdecimal() or len(asked) > 9 or not 1 <= int(asked) <= most:
            raise Refusal(f"limit: must be between 1 and {most}")
        self.limit = int(asked)
        self.descending = order == "desc"
        self.since = max(self._time("gte", 0), self._time("gt", -1) + 1)
        self.before = min(self._time("lt", FOREVER), self._time("lte", FOREVER - 1) + 1)
        self.has_time_filter = any(key.startswith("created_at[") for key in query)
        # A cursor is good for one list in one order.
        self._list = crc32(f"{request.url.path} {order} {query.get('scope_id')}".encode())
        self.place = self._read_cursor(query["page"]) if query.get("page") else None

    def cursor(self, position: int, queued_seen: int = 0) -> str:
        return "page_" + urlsafe_b64encode(f"{self._list} {position} {queued_seen}".encode()).decode()

    def slice[T](
        self, items: Sequence[T], show: Callable[[T], Json | None]
    ) -> tuple[list[bytes], str | None]:
        """A page of a list that only grows at its end. `show` gives None for what is filtered out."""
        bodies: list[bytes] = []
        for position in range(len(items))[self.place[0] if self.place else 0 :]:
            if (shown := show(items[position])) is None:
                continue
            if len(bodies) == self.limit:
                return bodies, self.cursor(position)
            bodies.append(encode(shown))
        return bodies, None

    def _time(self, bound: str, default: int) -> int:
        text = self._query.get(f"created_at[{bound}]")
        try:
            return default if text is None else parse_stamp(text)
        except ValueError:
            raise Refusal(f"created_at[{bound}]: not an RFC 3339 time") from None

    def _read_cursor(self, cursor: str) -> tuple[int, int]:
        try:
            of_list, position, queued_seen = map(int, urlsafe_b64decode(cursor.removeprefix("page_")).split())
        except ValueError:
            raise Refusal("page: not a cursor") from None
        if of_list != self._list:
            raise Refusal("page: the cursor belongs to another list or order")
        return position, queued_seen


def statuses_in(query: QueryParams) -> list[str]:
    statuses = query.getlist("statuses[]")
    if set(statuses) - set(STATUSES):
        raise Refusal(f"statuses: must be among {', '.join(STATUSES)}")
    return statuses


def page_body(bodies: list[bytes], cursor: str | None, previous: str | None) -> bytes:
    next_page = b',"next_page":' + encode(cursor) if cursor else b""
    prev_page = b',"prev_page":' + encode(previous) if previous else b""
    return b'{"data":[%b]%b%b}' % (b",".join(bodies), next_page, prev_page)
