"""A policy file: which calls to allow or deny with nobody watching. Doubt never allows."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from donewatch.errors import UsageError
from donewatch.state.calls import Call


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.PatternError as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _flattened(patterns: dict[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    for name, pattern in patterns.items():
        if isinstance(pattern, dict) and pattern:
            yield from _flattened(pattern, (*path, name))
        elif isinstance(pattern, str):
            yield (*path, name), _compiles(pattern)
        else:
            raise ValueError(f"input.{'.'.join((*path, name))} must be a pattern in quotes")


type Pattern = Annotated[str, AfterValidator(_compiles)]


class Caller(NamedTuple):
    """The agent that made a call. The model names the inline ones, so their names prove nothing."""

    name: str | None = None
    is_predefined: bool = False


class Ruling(NamedTuple):
    result: str | None
    """`allow`, `deny`, or None to leave the call for a person."""
    rule: str
    message: str | None = None


class _Rule(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    tool: Pattern | None = None
    server: Pattern | None = None
    agent: Pattern | None = None
    input: dict[str, Any] = {}

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not list(_flattened(self.input)) and (self.tool, self.server, self.agent) == (None, None, None):
            raise ValueError('a rule needs a tool, server, agent or input; for every tool, write tool = ".*"')
        return self

    def _conditions(self, call: Call) -> Iterator[tuple[str, object]]:
        for pattern, value in ((self.tool, call.name), (self.server, call.server)):
            if pattern is not None:
                yield pattern, value
        for path, pattern in _flattened(self.input):
            yield pattern, _at(call.input, path)

    def __str__(self) -> str:
        named = [(name, getattr(self, name)) for name in ("tool", "server", "agent")]
        named += [(f"input.{'.'.join(path)}", pattern) for path, pattern in _flattened(self.input)]
        return ", ".join(f"{name} = {pattern!r}" for name, pattern in named if pattern is not None)


class Allow(_Rule):
    def matches(self, call: Call, caller: Caller) -> bool:
        if (call.server is not None or call.type == "agent.mcp_tool_use") and self.server is None:
            return False
        if self.agent is not None and not (caller.is_predefined and _all_match(self.agent, caller.name)):
            return False
        return all(_all_match(pattern, value) for pattern, value in self._conditions(call))


class Deny(_Rule):
    message: str | None = None

    def matches(self, call: Call, caller: Caller) -> bool | None:
        """None if that depends on an agent whose name we could not learn."""
        if not all(_any_matches(pattern, value) for pattern, value in self._conditions(call)):
            return False
        if self.agent is None:
            return True
        return None if caller.name is None else _any_matches(self.agent, caller.name)


def _at(value: object, path: tuple[str, ...]) -> object:
    for depth, name in enumerate(path):
        if isinstance(value, list):
            return [_at(item, path[depth:]) for item in value]
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _all_match(pattern: str, value: object) -> bool:
    if isinstance(value, list):
        return bool(value) and all(_all_match(pattern, item) for item in value)
    return isinstance(value, str | int | float) and bool(re.fullmatch(pattern, _as_text(value)))


def _any_matches(pattern: str, value: object) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if any(_any_matches(pattern, part) for part in parts):
        return True
    return value is not None and bool(re.fullmatch(pattern, _as_text(value), re.DOTALL))


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid")

    default: Literal["ask", "deny"] = "ask"
    allow: list[Allow] = []
    deny: list[Deny] = []

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            saved = Path(path).read_bytes()
            return cls.model_validate(tomllib.loads(saved.decode(json.detect_encoding(saved))))
        except OSError as error:
            raise UsageError(f"cannot read the policy {path}: {error.strerror}") from None
        except ValidationError as error:
            raise UsageError(
                f"the policy {path} is wrong: {'; '.join(map(_explained, error.errors()))}"
            ) from None
        except ValueError as error:
            raise UsageError(f"the policy {path} is not TOML in Unicode: {error}") from None

    @property
    def names_agents(self) -> bool:
        return any(rule.agent is not None for rule in (*self.allow, *self.deny))

    def rule_on(self, call: Call, caller: Caller) -> Ruling:
        is_in_doubt = False
        for number, deny in enumerate(self.deny, 1):
            if matches := deny.matches(call, caller):
                return Ruling("deny", f"deny rule {number} ({deny})", deny.message)
            is_in_doubt |= matches is None
        for number, allow in enumerate(self.allow, 1):
            if not is_in_doubt and allow.matches(call, caller):
                return Ruling("allow", f"allow rule {number} ({allow})")
        return Ruling("deny" if self.default == "deny" else None, f'default = "{self.default}"')


def _explained(error: Any) -> str:
    place = " ".join(f"rule {part + 1}" if isinstance(part, int) else str(part) for part in error["loc"])
    return f"{place}: {'unknown key' if error['type'] == 'extra_forbidden' else error['msg']}"
