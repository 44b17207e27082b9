"""Answers calls as they arrive: by a policy, by a callback, or by running a custom tool."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from donewatch.actions.answers import child_of, send_confirmation, send_result, still_waits
from donewatch.api.budget import Priority
from donewatch.api.client import path_of
from donewatch.errors import RecordingError, Undetermined
from donewatch.events.wire import Json, dig, encode
from donewatch.log import log
from donewatch.monitor.children import read_child
from donewatch.monitor.journal import Observer
from donewatch.monitor.monitor import Monitor
from donewatch.state.calls import Call
from donewatch.state.position import NEVER
from donewatch.tasks import call_user_code, cancel
from donewatch.text import one_line
from donewatch.verdict import Verdict
lazy from donewatch.actions.policy import Caller, Policy, Ruling

_RETRY_DELAYS = (0.5, 1.0, 2.0)


@dataclass(frozen=True, slots=True)
class ToolCall:
    """What a custom tool or a `confirm` callback is given. `id` is stable across restarts."""

    id: str
    name: str
    input: Any
    server: str | None
    thread_id: str | None
    session_id: str


type Handler = Callable[[ToolCall], Any]


class Responder(Observer):
    def __init__(
        self, monitor: Monitor, policy: Policy | None, confirm: Handler | None, tools: Mapping[str, Handler]
    ) -> None:
        self.error: BaseException | None = None
        """What a `confirm` callback raised. It ends the wait, or the call would wait for ever."""
        self._monitor, self._policy, self._confirm, self._tools = monitor, policy, confirm, tools
        self._taken: set[tuple[str, str]] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._running_tools: dict[str, asyncio.Task[Any]] = {}
        self._callers: dict[str, Caller] = {}
        self._listed_to = NEVER
        self._is_closed = False
        self._caught_up = asyncio.Event()

    async def aclose(self) -> None:
        self._is_closed = True
        await cancel(*self._tasks)

    def is_answering(self, call: Call) -> bool:
        """Whether a policy's answer is on its way, so that the call waits on nobody."""
        is_automatic = (
            self._policy is not None and self._confirm is None and call.decision is None and call.asks
        )
        return is_automatic and any(task.get_name() == call.id for task in self._tasks)

    def on_records(self, records: list[Json]) -> None:
        if not self._monitor.feed.is_caught_up:
            self._listed_to = self._monitor.state.history.newest

    def on_verdict(self, verdict: Verdict) -> None:
        if self._is_closed or not self._is_current:
            return
        self._caught_up.set()
        waits = self._monitor.state.waits()
        for call_id in self._running_tools.keys() - {wait.call.id for wait in waits}:
            self._running_tools.pop(call_id).cancel()
        for call, kind, _ in waits:
            asks_us = kind == "confirmation" and (self._policy or self._confirm)
            is_our_tool = kind == "tool_result" and call.is_custom and call.name in self._tools
            if (asks_us or is_our_tool) and (call.id, kind) not in self._taken:
                self._taken.add((call.id, kind))
                task = asyncio.create_task(self._answer(call, kind), name=call.id)
                self._tasks.add(task)
                task.add_done_callback(self._on_done)

    @property
    def _is_current(self) -> bool:
        return self._monitor.feed.is_caught_up and not self._monitor.state.is_partial

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            self.error = self.error or task.exception()
        self._monitor.feed.changed.set()

    async def _still_waits(self, call: Call, kind: str) -> bool:
        while not self._is_current:
            self._caught_up.clear()
            await self._caught_up.wait()
        return still_waits(self._monitor, call.id, kind)

    async def _answer(self, call: Call, kind: str) -> None:
        # Before a restart we may have answered, and for a child's call only its own thread would show it.
        if (child := child_of(self._monitor, call)) and call.since <= self._listed_to:
            await read_child(self._monitor, child)
        if not await self._still_waits(call, kind):
            return
        given = ToolCall(
            call.id,
            call.name or "",
            deepcopy(call.input),
            call.server,
            call.thread_id,
            self._monitor.session_id,
        )
        await (self._decide(call, given) if kind == "confirmation" else self._run_tool(call, given))

    async def _decide(self, call: Call, given: ToolCall) -> None:
        what = f"{call.label} {one_line(encode(call.input).decode(), 120)} ({call.id})"
        ruling = Ruling(None, "")
        if self._policy:
            caller = await self._caller_of(call) if self._policy.names_agents else Caller()
            ruling = self._policy.rule_on(call, caller)
        if ruling.result is None and self._confirm:
            ruling = Ruling(_result_of(await call_user_code(self._confirm, given)), "the confirm callback")
        result, rule, message = ruling
        if result is None:
            log.info("left for a person: %s, by %s", what, rule)
        elif await self._deliver(
            call, "confirmation", lambda: send_confirmation(self._monitor, call, result, message)
        ):
            log.info("%s %s, by %s", "allowed" if result == "allow" else "denied", what, rule)

    async def _run_tool(self, call: Call, given: ToolCall) -> None:
        async def fail(error: Exception) -> None:
            await send_result(self._monitor, call, f"{type(error).__name__}: {error}", is_error=True)

        async def succeed() -> None:
            try:
                await send_result(self._monitor, call, value)
            except (TypeError, ValueError) as unsendable:
                await fail(unsendable)

        # A task of its own, so that it can be cancelled if something else closes the call.
        tool = asyncio.create_task(call_user_code(self._tools[given.name], given))
        self._running_tools[call.id] = tool
        try:
            value = await tool
        except Exception as error:
            log.warning("the tool %s raised %r (%s)", given.name, error, call.id)
            raised = error
            await self._deliver(call, "tool_result", lambda: fail(raised))
        else:
            await self._deliver(call, "tool_result", succeed)

    async def _deliver(self, call: Call, kind: str, send: Callable[[], Awaitable[None]]) -> bool:
        for delay in (*_RETRY_DELAYS, None):
            if not await self._still_waits(call, kind):
                break
            try:
                await send()
            except RecordingError:
                raise
            except Undetermined as error:
                if delay is not None:
                    await self._monitor.clock.sleep(delay)
                elif error.reason == "no_contact":
                    # An outage is no refusal: the answer is kept for when contact returns.
                    await self._monitor.clock.sleep(self._monitor.recheck)
                    return await self._deliver(call, kind, send)
                else:
                    log.error("the answer to %s (%s) was not accepted: %s", call.label, call.id, error)
                    self._monitor.journal.note("answer", call_id=call.id, refusal=str(error))
            else:
                return True
        return False

    async def _caller_of(self, call: Call) -> Caller:
        monitor = self._monitor
        child = child_of(monitor, call)
        if child is None:
            return Caller(dig(monitor.state.session, "agent", "name"), True)
        if child not in self._callers:
            with suppress(Undetermined):
                path = path_of("sessions", monitor.session_id, "threads", child)
                agent = (await monitor.client.get(path, ("agent", dict), Priority.CONFIRM))["agent"]
                self._callers[child] = Caller(agent.get("name"), agent.get("type") == "agent")
        thread = monitor.state.ledger.threads.by_id.get(child)
        return self._callers.get(child, Caller(thread.name if thread else None))


def _result_of(answer: object) -> str | None:
    """Only a plain yes allows. Anything truthy would let "deny" through."""
    if answer is True or answer == "allow":
        return "allow"
    if answer is False or answer == "deny":
        return "deny"
    if answer is not None:
        raise TypeError(f'confirm must return True, False, "allow", "deny" or None, not {answer!r}')
    return None
