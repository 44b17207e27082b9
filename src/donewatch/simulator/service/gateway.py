"""What every request passes through: the log, latency, faults, credentials and the reply's headers."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from email.utils import formatdate
from random import Random

from starlette.datastructures import Headers, QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from donewatch.simulator.service.endpoints import PATHS, Endpoints, Exchange, Reply
from donewatch.simulator.service.faults import REQUEST_FAULTS, STREAMS, Cut, Fault, RouteName
from donewatch.simulator.service.refusal import Refusal
from donewatch.simulator.wire import SECOND, encode, make_id

BETA = "managed-agents-2026-04-01"
VERSIONS = ("2026-10-21", "2023-06-01")
WORKER_KEY = "simulated-environment-key"
PROXY_PAGE = b"<html><head><title>Bad Gateway</title></head><body><h1>Bad Gateway</h1></body></html>\n"
STREAM_HEADERS = {"content-type": "text/event-stream", "cache-control": "private, no-cache, no-transform"}
WORKSPACE = "wrkspc_simulated"
PARAMETER_FAULTS = {"reject_types": "types[]", "reject_limit": "limit"}
ANY_REQUEST_FAULTS = REQUEST_FAULTS - {"repeat_cursor", *PARAMETER_FAULTS}


@dataclass
class LoggedRequest:
    method: str
    path: str
    query: QueryParams
    headers: Headers
    route: RouteName | None
    session_id: str | None
    time: float
    """Unix time on the simulator's clock, without any skew."""
    body: bytes = b""
    status: int | None = None
    """None until a reply has begun."""
    bytes_sent: int = 0


@dataclass
class Gateway:
    endpoints: Endpoints
    disconnect: Callable[[Scope], None]
    required_key: str | None
    latency: float
    requests: list[LoggedRequest] = field(default_factory=list)
    random: Random = field(default_factory=Random)

    def app(self) -> Router:
        routes = [Route(path, _Entry(self, name), methods=[method]) for name, (method, path) in PATHS.items()]
        return Router([*routes, Route("/{path:path}", _Entry(self, None))], redirect_slashes=False)

    async def serve(self, route: RouteName | None, request: Request, send: Send) -> None:
        logged = LoggedRequest(
            request.method,
            request.url.path,
            request.query_params,
            request.headers,
            route,
            self.endpoints.session_id_of(request),
            self.endpoints.time.clock.now(),
        )
        self.requests.append(logged)
        with suppress(ClientDisconnect):
            logged.body = await request.body()
            async with asyncio.TaskGroup() as tasks:
                replying = tasks.create_task(self._reply(request, logged, send))
                # With the body read, this returns when the reply is complete or the connection is gone.
                await request.receive()
                replying.cancel()

    async def _reply(self, request: Request, logged: LoggedRequest, send: Send) -> None:
        request_id = make_id("req", self.random)
        headers = {"request-id": request_id, "content-type": "application/json"}
        if self.latency:
            await self.endpoints.time.clock.sleep(self.latency)
        kinds = ANY_REQUEST_FAULTS | {kind for kind, name in PARAMETER_FAULTS.items() if name in logged.query}
        fault = self.endpoints.faults.take(kinds, logged.route or "", logged.session_id)
        try:
            try:
                status, reply = await self._answer(request, logged, fault, headers)
            except Refusal as refusal:
                status, reply = refusal.status, refusal.body(request_id)
            if fault and fault.kind == "lost_reply":
                raise Cut
            headers["date"] = formatdate(self.endpoints.time.now() / SECOND, usegmt=True)
            await _send(send, logged, status, headers, reply, cut=bool(fault and fault.kind == "cut_body"))
        except Cut:
            self.disconnect(request.scope)

    async def _answer(
        self, request: Request, logged: LoggedRequest, fault: Fault | None, headers: dict[str, str]
    ) -> tuple[int, Reply]:
        if fault and (instead := await _strike(fault, request, headers)):
            return instead
        key = self._check_headers(request)
        if logged.route not in STREAMS:
            headers["anthropic-organization-id"] = "simulated"
            headers["anthropic-workspace-id"] = request.headers.get("anthropic-workspace-id", WORKSPACE)
        if logged.route is None:
            raise Refusal(f"{request.method} {request.url.path} was not found", 404)
        reply = self.endpoints.answer(Exchange(request, logged.route, logged.body, key == WORKER_KEY))
        if logged.route == "download":
            headers["content-type"] = "application/octet-stream"
        return 200, reply

    def _check_headers(self, request: Request) -> str:
        headers = request.headers
        scheme, _, token = headers.get("authorization", "").partition(" ")
        key = headers.get("x-api-key") or (token if scheme.lower() == "bearer" else "")
        if not key or (self.required_key and key not in (self.required_key, WORKER_KEY)):
            raise Refusal("the API key is missing or invalid", 401)
        if headers.get("anthropic-version") not in VERSIONS:
            raise Refusal(f"anthropic-version: must be one of {', '.join(VERSIONS)}")
        flags = [flag.strip() for value in headers.getlist("anthropic-beta") for flag in value.split(",")]
        path = request.url.path
        if BETA not in flags and (not path.startswith("/v1/files") or "scope_id" in request.query_params):
            raise Refusal(f"anthropic-beta: {BETA} is required", 404 if "/threads" in path else 400)
        return key


@dataclass
class _Entry:
    """Starlette runs an object, unlike a function, as plain ASGI, which may leave a reply unfinished."""

    gateway: Gateway
    route: RouteName | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.gateway.serve(self.route, Request(scope, receive), send)


async def _strike(fault: Fault, request: Request, headers: dict[str, str]) -> tuple[int, Reply] | None:
    """The reply that a fault gives in the endpoint's place, if it does."""
    if fault.kind == "redirect":
        headers["location"] = str(request.url.replace(path="/elsewhere" + request.url.path))
    if fault.kind == "rate_limit" or fault.retry_after is not None:
        headers["retry-after"] = f"{1 if fault.retry_after is None else fault.retry_after:g}"
    headers |= fault.headers
    match fault.kind:
        case "status":
            raise Refusal("A simulated failure.", fault.status or 500)
        case "rate_limit":
            raise Refusal("This request would exceed the rate limit.", 429)
        case "spend_cap":
            raise Refusal("The monthly spend limit is reached.", 429, "enforced_spend_limit_reached")
        case "reject_types" | "reject_limit":
            raise Refusal(f"{PARAMETER_FAULTS[fault.kind]}: this value is not supported")
        case "html":
            headers["content-type"] = "text/html"
            return fault.status or 502, PROXY_PAGE
        case "redirect":
            return fault.status or 307, b""
        case "hang":
            await asyncio.Event().wait()
        case "drop":
            raise Cut
    return None


async def _send(
    send: Send, logged: LoggedRequest, status: int, headers: dict[str, str], reply: Reply, *, cut: bool
) -> None:
    async def start(more_headers: dict[str, str]) -> None:
        logged.status = status
        await send(
            {"type": "http.response.start", "status": status, "headers": Headers(headers | more_headers).raw}
        )

    async def write(body: bytes, *, more: bool) -> None:
        logged.bytes_sent += len(body)
        await send({"type": "http.response.body", "body": body, "more_body": more})

    if isinstance(reply, dict | bytes):
        body = encode(reply) if isinstance(reply, dict) else reply
        await start({"content-length": str(len(body))})
        await write(body[: len(body) // 2] if cut else body, more=cut)
        if cut:
            raise Cut
        return
    async with aclosing(reply):
        # The stream is listening once it has a first chunk. A client that has the headers misses nothing.
        first = await anext(reply)
        await start(STREAM_HEADERS)
        await write(first, more=True)
        async for chunk in reply:
            await write(chunk, more=True)
            # Writing does not yield until the socket is full, and other connections need their turn.
            await asyncio.sleep(0)
    await write(b"", more=False)
