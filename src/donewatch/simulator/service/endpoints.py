"""The service's endpoints, each named as faults and the request log name it."""

import json
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field

from starlette.requests import Request

from donewatch.simulator.ledger import Output
from donewatch.simulator.objects import environment_object, file_object
from donewatch.simulator.service.faults import Faults, RouteName
from donewatch.simulator.service.log import Place, Query
from donewatch.simulator.service.paging import Paging, page_body, statuses_in
from donewatch.simulator.service.refusal import Refusal
from donewatch.simulator.service.session import LiveSession
from donewatch.simulator.service.session_list import list_sessions
from donewatch.simulator.service.store import ServerClock
from donewatch.simulator.service.streams import EventStream
from donewatch.simulator.wire import Json

SESSION = "/v1/sessions/{session_id}"
THREAD = SESSION + "/threads/{thread_id}"
PATHS: dict[RouteName, tuple[str, str]] = {
    "sessions": ("GET", "/v1/sessions"),
    "session": ("GET", SESSION),
    "update": ("POST", SESSION),
    "delete": ("DELETE", SESSION),
    "archive": ("POST", SESSION + "/archive"),
    "events": ("GET", SESSION + "/events"),
    "send": ("POST", SESSION + "/events"),
    "stream": ("GET", SESSION + "/events/stream"),
    "threads": ("GET", SESSION + "/threads"),
    "thread": ("GET", THREAD),
    "archive_thread": ("POST", THREAD + "/archive"),
    "thread_events": ("GET", THREAD + "/events"),
    "thread_stream": ("GET", THREAD + "/stream"),
    "files": ("GET", "/v1/files"),
    "file": ("GET", "/v1/files/{file_id}"),
    "download": ("GET", "/v1/files/{file_id}/content"),
    "environment": ("GET", "/v1/environments/{environment_id}"),
}
PREVIEWED = frozenset({"agent.message", "agent.thinking"})
MOST_VALUES = 100

type Reply = Json | bytes | AsyncGenerator[bytes]


@dataclass
class Exchange:
    request: Request
    route: RouteName
    body: bytes
    from_worker: bool

    def json(self) -> object:
        try:
            return json.loads(self.body)
        except ValueError:
            raise Refusal("the request body is not valid JSON") from None


@dataclass
class Endpoints:
    time: ServerClock
    heartbeat: float
    faults: Faults = field(default_factory=Faults)
    live: dict[str, LiveSession] = field(default_factory=dict)

    def answer(self, exchange: Exchange) -> Reply:
        """Call the method that has the route's name, under the lock of the session that it is about."""
        handler: Callable[..., Reply] = getattr(self, exchange.route)
        if (session_id := exchange.request.path_params.get("session_id")) is None:
            return handler(exchange)
        live = self._find(session_id)
        with live._lock:
            return handler(exchange, live)

    def sessions(self, exchange: Exchange) -> Reply:
        paging = Paging(exchange.request, limit=20, most=100, order="desc")
        page = list_sessions(list(self.live.values()), exchange.request.query_params, paging)
        return self._page(exchange, paging, *page)

    def session(self, exchange: Exchange, live: LiveSession) -> Reply:
        return live.session

    def update(self, exchange: Exchange, live: LiveSession) -> Reply:
        live._reactions.update(exchange.json())
        return live.session

    def archive(self, exchange: Exchange, live: LiveSession) -> Reply:
        live._reactions.archive()
        return live.session

    def delete(self, exchange: Exchange, live: LiveSession) -> Reply:
        live._reactions.delete()
        return {"id": live.id, "type": "session_deleted"}

    def events(self, exchange: Exchange, live: LiveSession) -> Reply:
        paging = Paging(exchange.request, limit=1000)
        types = frozenset(exchange.request.query_params.getlist("types[]"))
        with_queued = not paging.has_time_filter or live.behaviour.queued_in_filtered_lists
        query = Query(paging.limit, paging.descending, types, paging.since, paging.before, with_queued)
        return self._events(exchange, live, paging, query)

    def thread_events(self, exchange: Exchange, live: LiveSession) -> Reply:
        if unknown := exchange.request.query_params.keys() - {"limit", "page", "beta"}:
            raise Refusal(f"{min(unknown)}: a thread's events take only limit and page")
        paging = Paging(exchange.request, limit=1000)
        return self._events(exchange, live, paging, Query(paging.limit))

    def send(self, exchange: Exchange, live: LiveSession) -> Reply:
        body = exchange.json()
        accepted = live._reactions.send(body, from_worker=exchange.from_worker)
        if isinstance(body, dict):
            live.received += body["events"]
        return {"data": accepted}

    def stream(self, exchange: Exchange, live: LiveSession) -> Reply:
        asked = exchange.request.query_params.getlist("event_deltas[]")
        previews = frozenset(asked)
        if len(asked) > MOST_VALUES:
            raise Refusal(f"event_deltas: at most {MOST_VALUES} values")
        if previews - PREVIEWED:
            raise Refusal("event_deltas: only agent.message and agent.thinking have previews")
        stream = EventStream(
            self.time.clock, self.heartbeat, lambda kinds: self.faults.take(kinds, exchange.route, live.id)
        )
        return stream.chunks(live, live._store.logs[_child(exchange, live)], previews)

    thread_stream = stream

    def threads(self, exchange: Exchange, live: LiveSession) -> Reply:
        paging, store = Paging(exchange.request, limit=1000), live._store
        statuses = statuses_in(exchange.request.query_params)

        def show(thread_id: str) -> Json | None:
            wanted = not statuses or store.ledger.threads[thread_id].status in statuses
            return store.thread(thread_id) if wanted else None

        return self._page(exchange, paging, *paging.slice(list(store.ledger.threads), show))

    def thread(self, exchange: Exchange, live: LiveSession) -> Reply:
        store = live._store
        return store.thread(_child(exchange, live) or store.ledger.primary)

    def archive_thread(self, exchange: Exchange, live: LiveSession) -> Reply:
        live._reactions.archive_thread(_child(exchange, live) or live._store.ledger.primary)
        return self.thread(exchange, live)

    def files(self, exchange: Exchange) -> Reply:
        query, now = exchange.request.query_params, self.time.now()
        scope, ids = query.get("scope_id"), set(query.getlist("ids[]"))
        if ids and (len(ids) > MOST_VALUES or "limit" in query or "page" in query):
            raise Refusal(f"ids: at most {MOST_VALUES}, and not together with limit or page")
        paging = Paging(exchange.request, limit=len(ids) or 20)
        outputs = [
            (live.id, output)
            for live in list(self.live.values())
            if scope in (None, live.id) and not live._store.deleted
            for output in list(live._store.ledger.outputs.values())
            if not ids or output.file["id"] in ids
        ]

        def show(found: tuple[str, Output]) -> Json | None:
            session_id, output = found
            return file_object(output.file, session_id) if output.listed_from <= now else None

        return self._page(exchange, paging, *paging.slice(outputs, show))

    def file(self, exchange: Exchange) -> Reply:
        live, output = self._output(exchange)
        return file_object(output.file, live.id)

    def download(self, exchange: Exchange) -> Reply:
        _, output = self._output(exchange)
        if output.file.get("downloadable") is False:
            raise Refusal("the file is not downloadable", code="file_not_downloadable")
        return b" " * int(output.file["size_bytes"]) if output.content is None else output.content

    def environment(self, exchange: Exchange) -> Reply:
        wanted = exchange.request.path_params["environment_id"]
        for live in list(self.live.values()):
            store = live._store
            if store.settings["environment_id"] == wanted:
                return environment_object(wanted, self_hosted=store.ledger.self_hosted, created=store.created)
        raise Refusal(f"environment {wanted} was not found", 404)

    def session_id_of(self, request: Request) -> str | None:
        if file_id := request.path_params.get("file_id"):
            owners = (each.id for each in list(self.live.values()) if file_id in each._store.ledger.outputs)
            return next(owners, None)
        return request.path_params.get("session_id") or request.query_params.get("scope_id")

    def _find(self, session_id: str) -> LiveSession:
        live = self.live.get(session_id)
        if live is None or live._store.deleted:
            raise Refusal(f"session {session_id} was not found", 404)
        return live

    def _output(self, exchange: Exchange) -> tuple[LiveSession, Output]:
        file_id = exchange.request.path_params["file_id"]
        if (session_id := self.session_id_of(exchange.request)) is None:
            raise Refusal(f"file {file_id} was not found", 404)
        live = self._find(session_id)
        return live, live._store.ledger.outputs[file_id]

    def _events(self, exchange: Exchange, live: LiveSession, paging: Paging, query: Query) -> bytes:
        log = live._store.logs[_child(exchange, live)]
        bodies, following = log.page(query, Place(*paging.place) if paging.place else None, self.time.now())
        return self._page(exchange, paging, bodies, paging.cursor(*following) if following else None)

    def _page(
        self,
        exchange: Exchange,
        paging: Paging,
        bodies: list[bytes],
        cursor: str | None,
        previous: str | None = None,
    ) -> bytes:
        if self.faults.take({"repeat_cursor"}, exchange.route, self.session_id_of(exchange.request)):
            cursor = paging.cursor(*paging.place or (0, 0))
        return page_body(bodies, cursor, previous)


def _child(exchange: Exchange, live: LiveSession) -> str | None:
    """The child that the path names. The primary's list and stream are the session's."""
    thread_id: str | None = exchange.request.path_params.get("thread_id")
    ledger = live._store.ledger
    if thread_id is not None and thread_id not in ledger.threads:
        raise Refusal(f"thread {thread_id} was not found", 404)
    return None if thread_id == ledger.primary else thread_id
