"""How the service spells ids, times, money and text. Times are whole microseconds of Unix time."""

import json
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from random import Random
from typing import Any

lazy from pydantic_core import to_json

type Json = dict[str, Any]

SECOND = 1_000_000
EPOCH = datetime.fromtimestamp(0, UTC)


def make_id(prefix: str, random: Random) -> str:
    return f"{prefix}_01{b64encode(random.randbytes(18), b'xZ')[:22].decode()}"


def parse_stamp(time: str | datetime) -> int:
    moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)


def format_stamp(stamp: int) -> str:
    """Like the service, this drops trailing zeros in threes, so that stamps do not sort as text."""
    seconds, micros = divmod(stamp, SECOND)
    if micros % 1000:
        return f"{_format_seconds(seconds)}.{micros:06}Z"
    return f"{_format_seconds(seconds)}.{micros // 1000:03}Z"


@lru_cache(maxsize=64)
def _format_seconds(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()[:19]


def encode(value: object) -> bytes:
    try:
        return to_json(value)
    except ValueError:
        # Half of an emoji has no UTF-8 form, but it has a JSON escape.
        return json.dumps(value, separators=(",", ":")).encode()


def to_cents(usd: float) -> int:
    return round(usd * 100)


def money(cents: int) -> Json:
    return {"amount": str(cents), "currency": "USD"}


def budget_limit(cents: int | None) -> Json | None:
    return None if cents is None else {"type": "limit", "max_list_cost": money(cents)}


def budget_cents(budget: Json | None) -> int | None:
    return int(budget["max_list_cost"]["amount"]) if budget else None


def text_blocks(text: str) -> list[Json]:
    return [{"type": "text", "text": text}]


def text_of(event: Json) -> str:
    return "".join(block.get("text", "") for block in event.get("content") or ())
