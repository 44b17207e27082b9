"""Amounts, times and foreign text, as people type and read them."""

import re

from donewatch.errors import UsageError

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
# Control characters, the marks that reorder a line, and halves of a cut-off emoji.
_UNSAFE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """Text that a terminal shows and does not act on. Newlines and tabs stay."""
    return re.sub(_UNSAFE, "\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 300) -> str:
    line = " ".join(printable(text[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(0, int(seconds)), 60)
    if not minutes:
        return f"{rest}s"
    if minutes < 60:
        return f"{minutes}m"
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours < 48 else f"{hours // 24}d"


def parse_duration(text: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)([smhd]?)", text.strip())
    if not match:
        raise UsageError(f"{text!r} is not a duration; write it like 90, 0.5, 90s, 15m or 2h")
    return float(match[1]) * _SECONDS_IN[match[2]]


def dollars(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"


def parse_dollars(amount: object) -> int:
    """Whole cents, from an amount such as `20`, `"18.50"` or `"$5"`."""
    match = re.fullmatch(r"\$?(\d{0,12})(?:\.(\d{1,2})0*)?", str(amount).strip())
    cents = int(match[1] or 0) * 100 + int((match[2] or "").ljust(2, "0")) if match else 0
    if not cents:
        raise UsageError(f"{str(amount)!r} is not an amount of dollars above zero; write it like 20 or 18.50")
    return cents
