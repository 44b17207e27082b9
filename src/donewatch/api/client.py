"""Requests, with their retries and their share of the read budget."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from math import inf
from typing import Any, Self
from urllib.parse import quote

import httpx
lazy import tenacity

from donewatch.api.budget import Priority
from donewatch.api.faults import Garbled, TooLarge, Transient, backoff, network_fault, status_fault
from donewatch.api.service import Service
from donewatch.errors import ContactError
from donewatch.events.wire import MAX_EVENT_BYTES, Json, TooDeep, decode, encode

type Query = Mapping[str, Any]

PATIENCE = 25.0
"""How long a request is retried before contact is made, and by a command that is not waiting."""
_FIRST_ANSWER = 10.0
_SLOWEST_REPLY = 300.0
_ERROR_BYTES = 64 * 1024


def path_of(*segments: str) -> str:
    """Ids come from users and from the service, so each stays one segment of the path."""
    return "/v1/" + "/".join(
        quote(segment, safe="", errors="replace").replace(".", "%2E") for segment in segments
    )


class Client:
    def __init__(self, service: Service) -> None:
        self.service, self.clock = service, service.clock
        self.has_contact = False
        self.persists = False
        """Whether to retry without end once contact is made, as a wait does."""
        self.trouble: Transient | None = None
        """Why the last request failed, until one succeeds."""
        self.on_trouble: Callable[[], None] | None = None
        self.queued_reads = 0
        self.last_activity = 0.0
        """When a request last left or was answered."""
        self._http = service.new_http_client()
        self._time_failing = 0.0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: Json | None = None,
        headers: dict[str, str] | None = None,
        priority: Priority = Priority.CATCH_UP,
        read_timeout: float | None = None,
        on_sent: Callable[[], None] | None = None,
    ) -> AsyncIterator[httpx.Response]:
        """One try. Yields a successful response whose body is unread; every failure is one of our errors."""
        if method == "GET":
            self.queued_reads += 1
            try:
                await self.service.budget.spend(priority, self.service.reads_per_minute)
            finally:
                self.queued_reads -= 1
        if body is not None:
            headers = {"content-type": "application/json"}
        content = None if body is None else encode(body)
        request = self._http.build_request(method, path, params=query, content=content, headers=headers)
        if read_timeout:
            request.extensions["timeout"]["read"] = self.clock.for_network(read_timeout)
        if on_sent:
            request.extensions["trace"] = partial(_tell_when_sent, on_sent)
        # A proxy that buffers a stream holds back even its headers.
        limit = _FIRST_ANSWER if read_timeout or not self.has_contact else _SLOWEST_REPLY
        limit = limit if self.has_contact else max(1.0, min(limit, PATIENCE - self._time_failing))
        started = self.last_activity = self.clock.elapsed()
        response = None
        try:
            async with asyncio.timeout(self.clock.for_network(limit)):
                response = await self._http.send(request, stream=True)
                self.service.time.observe(response.headers.get("date"))
                if not response.is_success:
                    raise await self._fault_in(response)
            yield response
        except (httpx.RequestError, TimeoutError) as error:
            self._time_failing += self.clock.elapsed() - started
            raise network_fault(error, self.service.address) from None
        finally:
            if response is not None:
                await response.aclose()

    async def _fault_in(self, response: httpx.Response) -> Exception:
        try:
            text = self.service.hide_key(await _read(response, _ERROR_BYTES))
        except TooLarge:
            text = ""
        fault = status_fault(response, text, self.service.time.now(), self.has_contact)
        if response.status_code == 429 and response.request.method == "GET":
            self.service.budget.pause(getattr(fault, "retry_after", None) or 1.0)
        return fault

    async def fetch(
        self,
        method: str,
        path: str,
        *,
        expect: tuple[str, type] | None,
        limit: int = MAX_EVENT_BYTES,
        **how: Any,
    ) -> tuple[Json, int]:
        """One try. Returns the reply and its size; `expect` names a field that it must have."""
        async with self.open(method, path, **how) as response:
            async with asyncio.timeout(self.clock.for_network(_SLOWEST_REPLY)):
                text = self.service.hide_key_in_data(await _read(response, limit))
        try:
            reply = decode(text)
        except TooDeep as error:
            raise TooLarge(f"cannot read the reply from {path}: {error}") from None
        except ValueError:
            if "json" not in response.headers.get("content-type", ""):
                raise Transient(
                    f"what answers at {self.service.address} is not the service: no JSON"
                ) from None
            raise Garbled(f"the reply from {path} is cut off or is not JSON") from None
        if not isinstance(reply, dict) or (expect and not isinstance(reply.get(expect[0]), expect[1])):
            raise Garbled(f"the reply from {path} does not have the service's shape")
        self.has_contact, self.trouble, self._time_failing = True, None, 0.0
        self.last_activity = self.clock.elapsed()
        return reply, len(text)

    async def get(self, path: str, expect: tuple[str, type], priority: Priority = Priority.CATCH_UP) -> Json:
        reply, _ = await self.retrying(lambda: self.fetch("GET", path, expect=expect, priority=priority))
        return reply

    async def session(self, session_id: str, priority: Priority = Priority.CATCH_UP) -> Json:
        return await self.get(path_of("sessions", session_id), ("status", str), priority)

    async def post(self, path: str, body: Json | None, *, is_repeatable: bool) -> Json:
        """Unless it is safe to repeat, a write that may have arrived raises `Transient` for the caller."""
        reply, _ = await self.retrying(
            lambda: self.fetch("POST", path, expect=None, body=body),
            only_if=lambda fault: is_repeatable or not fault.may_have_arrived,
            persists=False,
        )
        return reply

    async def retrying[T](
        self,
        attempt: Callable[[], Awaitable[T]],
        only_if: Callable[[Transient], bool] = lambda fault: True,
        persists: bool = True,
    ) -> T:
        try:
            return await attempt()
        except Transient as fault:
            if not only_if(fault):
                raise
            # Tenacity is loaded only now, since most runs never see a failure.
            return await self._retry(attempt, fault, only_if, persists and self.persists)

    async def _retry[T](
        self,
        attempt: Callable[[], Awaitable[T]],
        fault: Transient,
        only_if: Callable[[Transient], bool],
        persists: bool,
    ) -> T:
        waited, failing_before = 0.0, self._time_failing if self.has_contact else 0.0

        def wait(tried: tenacity.RetryCallState) -> float:
            return max(fault.retry_after or 0.0, backoff(tried.attempt_number))

        def stop(tried: tenacity.RetryCallState) -> bool:
            is_endless = persists and self.has_contact and not isinstance(fault, Garbled)
            spent = waited + max(0.0, self._time_failing - failing_before) + tried.upcoming_sleep
            return spent > (inf if is_endless else PATIENCE)

        async def sleep(seconds: float) -> None:
            nonlocal waited
            waited += seconds
            self.trouble = fault
            if self.on_trouble:
                self.on_trouble()
            await self.clock.sleep(seconds)

        retry = tenacity.retry_if_exception(lambda error: isinstance(error, Transient) and only_if(error))
        try:
            async for trial in tenacity.AsyncRetrying(sleep=sleep, wait=wait, stop=stop, retry=retry):
                with trial:
                    if trial.retry_state.attempt_number == 1:
                        raise fault
                    try:
                        return await attempt()
                    except Transient as latest:
                        fault = latest
                        raise
        except tenacity.RetryError:
            pass
        raise ContactError(f"{fault}; gave up after retrying")


async def _tell_when_sent(on_sent: Callable[[], None], step: str, details: object) -> None:
    if step.endswith("receive_response_headers.started"):
        on_sent()


async def _read(response: httpx.Response, limit: int) -> str:
    """The body, which the response itself does not keep."""
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limit:
            raise TooLarge(f"a reply is larger than the limit of {limit // 2**20} MB")
    return body.decode(errors="replace")
