"""The options of a wait, checked and put in one form before anything is sent."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack, cast

from donewatch.api.service import Access
from donewatch.errors import UsageError
from donewatch.settings import Duration, chosen_from, criteria_from, optional_seconds, seconds_in
from donewatch.text import parse_dollars
lazy from donewatch.actions.policy import Policy
lazy from donewatch.actions.responder import ToolCall
lazy from donewatch.actions.send import checked_message

type Handler = Callable[[ToolCall], Any]
type FilePath = str | os.PathLike[str]

STOP_TIMEOUT = 300.0
# Cost in mid-turn shows only in the session object, so a guard must ask for it often.
_GUARDED_RECHECK = 5.0


class Options(Access, total=False):
    """Each is the command line's option of the same name. The manual has their meanings and defaults."""

    timeout: Duration | None
    blocked_timeout: Duration | None
    worker_timeout: Duration | None
    stall_timeout: Duration
    grace: Duration
    recheck: Duration
    after: str | None
    send: str | None
    strict: bool
    fail_on: str | Iterable[str]
    expect: str | Iterable[str] | Mapping[str, int]
    outputs: FilePath | None
    verify: str | None
    policy: FilePath | None
    confirm: Handler | None
    tools: Mapping[str, Handler] | None
    stop_on: str | Iterable[str]
    stop_timeout: Duration
    max_cost: object
    on_change: str | None
    record: FilePath | None
    threads: bool
    redact: bool
    overwrite: bool


def access_in(options: Options) -> Access:
    return cast(Access, {name: value for name, value in options.items() if name in Access.__optional_keys__})


def options_from(access: Access, **more: Unpack[Options]) -> Options:
    if unknown := access.keys() - Access.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return cast(Options, access) | more


class Plan:
    def __init__(self, options: Options) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        self.timeout = optional_seconds(options.get("timeout"), "timeout")
        self.blocked_timeout = optional_seconds(options.get("blocked_timeout"), "blocked_timeout")
        self.worker_timeout = optional_seconds(options.get("worker_timeout", 3600), "worker_timeout")
        self.recheck = seconds_in(options.get("recheck", 30), "recheck")
        if not self.recheck:
            raise UsageError("recheck must be above zero")

        self.after, self.send = options.get("after"), options.get("send")
        if self.after is not None and (self.send is not None or not self.after.strip()):
            raise UsageError("after needs an event's id, and cannot go with send, which anchors itself")
        if self.send is not None:
            checked_message(self.send)

        self.expect = _expectations(options.get("expect") or {})
        self.outputs = _directory(outputs) if (outputs := options.get("outputs")) is not None else None
        self.verify, self.on_change = (
            _command(options.get("verify"), "verify"),
            _command(options.get("on_change"), "on_change"),
        )
        criteria = criteria_from(
            options.get("grace", 60),
            options.get("stall_timeout", 300),
            options.get("strict", False),
            options.get("fail_on", ()),
        )
        wanted = {
            "threads": "thread_failed" in criteria.fail_on,
            "expect": self.expect,
            "outputs": self.outputs,
            "verify": self.verify,
        }
        self.criteria = criteria._replace(
            checks=tuple(name for name, is_wanted in wanted.items() if is_wanted)
        )

        self.policy = Policy.load(policy) if (policy := options.get("policy")) is not None else None
        self.confirm, self.tools = options.get("confirm"), dict(options.get("tools") or {})
        if not all(map(callable, [*self.tools.values(), *filter(None, [self.confirm])])):
            raise UsageError("confirm and each of the tools must be a function that takes the call")
        self.stop_on = chosen_from(("timeout", "signal"), options.get("stop_on", ()), "a cause to stop on")
        self.stop_timeout = seconds_in(options.get("stop_timeout", STOP_TIMEOUT), "stop_timeout")
        self.max_cost = None if options.get("max_cost") is None else parse_dollars(options.get("max_cost"))
        if self.max_cost:
            self.recheck = min(self.recheck, _GUARDED_RECHECK)

        self.record = options.get("record")
        if self.record == "":
            raise UsageError("record needs a file's name")
        self.threads, self.redact, self.overwrite = (
            options.get("threads", False),
            options.get("redact", False),
            options.get("overwrite", False),
        )


def _command(command: str | None, name: str) -> str | None:
    if command is not None and not (isinstance(command, str) and command.strip()):
        raise UsageError(f"{name} needs a shell command, as text")
    return command


def _directory(path: FilePath) -> Path:
    """Found out now, not after hours of waiting."""
    existing = next(
        folder for folder in (Path(path).absolute(), *Path(path).absolute().parents) if folder.exists()
    )
    if not (os.fspath(path) and existing.is_dir() and os.access(existing, os.W_OK)):
        raise UsageError(
            f"cannot save outputs in {os.fspath(path)!r}: it is not a directory that we can write to"
        )
    return Path(path)


def _expectations(expect: str | Iterable[str] | Mapping[str, int]) -> dict[str, int]:
    if isinstance(expect, Mapping):
        expect = [f"{glob}={number}" for glob, number in expect.items()]
    expected: dict[str, int] = {}
    for item in [expect] if isinstance(expect, str) else expect:
        glob, _, number = item.rpartition("=")
        if not (glob and number.strip().isdecimal()):
            raise UsageError(f"{item!r} is not GLOB=N; write it like 'contract-*.json=300'")
        expected[glob] = max(int(number), expected.get(glob, 0))
    return expected
