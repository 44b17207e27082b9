"""Results go to stdout and all else to stderr, always as plain text."""

import json
import logging
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, TextIO

import click

from donewatch.errors import Undetermined
from donewatch.looks import LOOKS
from donewatch.text import count, one_line, printable
from donewatch.verdict import EXIT_CODES, Blocker, Caveat, State, Verdict, undetermined

_SHOWN_OF_A_KIND = 5


class Screen:
    """A live block on the terminal has to step aside while anything else is written."""

    clear_for_writing: Callable[[], AbstractContextManager[object]] = nullcontext


def _write(text: str, stream: TextIO) -> None:
    # The reader may have gone, as `head` does. The exit code still says how the session stands.
    with Screen.clear_for_writing(), suppress(BrokenPipeError):
        click.echo(text, stream)


def say(text: str) -> None:
    _write(printable(text), sys.stdout)


def say_json(value: Any) -> None:
    _write(json.dumps(value), sys.stdout)


def remark(text: str) -> None:
    with suppress(OSError):
        _write(one_line(text, 2000), sys.stderr)


def complain(error: object) -> None:
    remark(f"error: {error}")


class LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        remark(record.getMessage())


def exit_codes_help() -> str:
    rows = [(code, state.value, meaning) for state, (code, meaning) in EXIT_CODES.items()]
    lines = [
        f"  {code}  {name:<15} {meaning}" for code, name, meaning in sorted([*rows, (2, "", "wrong usage")])
    ]
    return "\n".join(["\b", "Exit codes:", *lines])


def show_verdict(verdict: Verdict, as_json: bool, stream: TextIO | None = None) -> None:
    name = f"{verdict.session_id}: " if verdict.session_id else ""
    if as_json:
        say_json(verdict.to_dict())
    if verdict.state is State.UNDETERMINED:
        before = f" (last known state: {verdict.last_known_state})" if verdict.last_known_state else ""
        complain(f"{name}undetermined: {verdict.summary}{before}")
    elif not as_json:
        state = (
            click.style(verdict.state, LOOKS[verdict.state][1] or None, bold=True)
            if _has_colour()
            else verdict.state
        )
        headline = f"{one_line(name)}{name and ' '}{state}: {one_line(verdict.summary, 1000)}"
        _write("\n".join([headline, *_details(verdict)]), stream or sys.stdout)


def show_failure(session_id: str | None, error: Undetermined, as_json: bool) -> int:
    verdict = error.verdict or undetermined(session_id, error)
    show_verdict(verdict, as_json)
    return verdict.exit_code


def _has_colour() -> bool:
    return not os.environ.get("NO_COLOR")


def spending(verdict: Verdict) -> str | None:
    if verdict.cost_usd is None:
        return None
    return (
        f"${verdict.cost_usd} of ${verdict.budget_usd}"
        if verdict.budget_usd
        else f"${verdict.cost_usd}, no budget"
    )


def _details(verdict: Verdict) -> Iterator[str]:
    yield from _listed("waits on", verdict.blockers)
    yield from _listed("warning", verdict.warnings)
    if verdict.unknown:
        yield f"  not understood: {one_line(', '.join(verdict.unknown))}"
    runs = count(len(verdict.runs), "run") if verdict.runs else None
    yield "  " + "; ".join(filter(None, [spending(verdict), runs, count(verdict.events, "event")]))
    if verdict.final_message:
        # The gutter marks the agent's words, and keeps a CI runner from taking a line for a command.
        yield "  final message:"
        yield from (f"  | {line}".rstrip() for line in printable(verdict.final_message).strip().split("\n"))


def _listed(label: str, items: Sequence[Blocker] | Sequence[Caveat]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for item in items:
        seen[item.kind] += 1
        if seen[item.kind] <= _SHOWN_OF_A_KIND:
            yield f"  {label} {item.kind}: {one_line(item.message, 500)}"
    for kind, number in seen.items():
        if number > _SHOWN_OF_A_KIND:
            yield f"  {label} {kind}: and {number - _SHOWN_OF_A_KIND:,} more; --json lists all"
