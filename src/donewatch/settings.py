"""What the user sets, checked before anything is sent."""

import re
from collections.abc import Iterable
from datetime import timedelta
from math import inf

from donewatch.errors import UsageError
from donewatch.state.situation import Criteria
from donewatch.text import parse_duration
from donewatch.verdict import WARNING_KINDS

type Duration = float | str | timedelta
"""Seconds, or text such as "15m"."""


def seconds_in(value: Duration, name: str) -> float:
    if isinstance(value, str):
        return parse_duration(value)
    amount = value.total_seconds() if isinstance(value, timedelta) else value
    if not 0 <= amount < inf:
        raise UsageError(f"{name} must be a number of seconds from zero up, not {value!r}")
    return amount


def optional_seconds(value: Duration | None, name: str) -> float | None:
    return None if value is None else seconds_in(value, name)


def chosen_from(known: Iterable[str], chosen: str | Iterable[str], what: str) -> tuple[str, ...]:
    """Names from a list, or from text with commas."""
    text = chosen if isinstance(chosen, str) else ",".join(chosen)
    names = tuple(name.strip() for name in text.split(",") if name.strip())
    for name in names:
        if name not in known:
            raise UsageError(f"{name!r} is not {what}; choose from {', '.join(known)}")
    return names


def criteria_from(
    grace: Duration, stall_timeout: Duration, strict: bool, fail_on: str | Iterable[str]
) -> Criteria:
    kinds = chosen_from(WARNING_KINDS, fail_on, "a kind of warning")
    return Criteria(
        seconds_in(grace, "grace"),
        seconds_in(stall_timeout, "stall_timeout"),
        WARNING_KINDS if strict else kinds,
    )


def session_id_in(reference: str) -> str:
    """The id itself, or the id in a Console URL."""
    if not isinstance(reference, str):
        raise UsageError(f"a session is given by its id, as text, not as {type(reference).__name__}")
    reference = reference.strip()
    if "://" in reference:
        match = re.search(r"[/=](sesn_[\w-]+)", reference, re.ASCII)
    else:
        match = re.fullmatch(r"(\w[\w-]{0,199})", reference, re.ASCII)
    if not match:
        raise UsageError(f"{reference[:200]!r} is not a session id (sesn_…) or a Console URL that holds one")
    return match[1]
