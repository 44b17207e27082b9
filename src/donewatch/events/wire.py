"""JSON, stamps, money and content blocks as the service writes them."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

lazy from pydantic_core import from_json

type Json = dict[str, Any]

MAX_EVENT_BYTES = 64 * 2**20
ADVISOR = "anthropic.advisor"
OUTPUTS_FOLDER = "/mnt/session/outputs/"
INPUT_TYPES = ("user.message", "user.define_outcome")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_from_iso = datetime.fromisoformat
_encoder = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False)


class TooDeep(ValueError):
    def __init__(self) -> None:
        super().__init__("the JSON is nested too deeply")


def decode(text: str | bytes | bytearray) -> Any:
    """Parse JSON or raise ValueError."""
    try:
        return from_json(text, cache_strings="keys")
    except ValueError, TypeError:
        pass
    # Pydantic's parser is the fast one, but it refuses half an emoji, which cut-off tool output does hold.
    try:
        return json.loads(text)
    except RecursionError:
        raise TooDeep from None


def encode(value: object) -> bytes:
    """One line of JSON. Half an emoji becomes the escape that it came as."""
    return _encoder.encode(value).encode(errors="backslashreplace")


def parse_stamp(stamp: object) -> int:
    """Microseconds since 1970. Stamps vary in width, so comparing their text misorders them."""
    try:
        since = _from_iso(stamp if type(stamp) is str else str(stamp)) - _EPOCH
    except TypeError:
        raise ValueError(f"{stamp} has no time zone") from None
    return (since.days * 86400 + since.seconds) * 1_000_000 + since.microseconds


def stamp_seconds(stamp: object) -> float | None:
    """Unix time, or None for a stamp that is missing or unreadable."""
    try:
        return parse_stamp(stamp) / 1e6
    except ValueError:
        return None


def format_stamp(seconds: float) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def dig(value: Any, *keys: str) -> Any:
    """The value at a path of keys, or None if the path ends early."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def cents(money: object) -> int | None:
    amount = str(dig(money, "amount"))
    return int(amount) if amount.isdecimal() else None


def cost_cents(holder: Json) -> int | None:
    """The list cost of a session, a thread or a usage event."""
    return cents(dig(holder, "usage", "list_cost"))


def budget_cents(holder: Json) -> int | None:
    return cents(dig(holder, "budget", "max_list_cost"))


def text_of(content: object) -> str:
    blocks = content if isinstance(content, list) else []
    return "\n\n".join(text for block in blocks if isinstance(text := dig(block, "text"), str))


def text_blocks(text: str) -> list[Json]:
    return [{"type": "text", "text": text}]
