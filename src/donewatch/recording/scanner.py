"""Reads JSON values one after another from text of any length, knowing which line it is on."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from donewatch.events.wire import MAX_EVENT_BYTES

_CHUNK = 2**18
_decode = json.JSONDecoder().raw_decode
# Files that were joined together can each bring a byte-order mark.
_next_token = re.compile(r"[^\s\ufeff]").search


class Damaged(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line


class TornLastLine(Damaged):
    pass


class Scanner:
    def __init__(self, read: Callable[[int], str]) -> None:
        self._read = read
        self._text = ""
        self._index = self._lines_before = 0

    @property
    def line(self) -> int:
        return self._lines_before + self._text.count("\n", 0, self._index) + 1

    def values(self) -> Iterator[Any]:
        """Each top-level value, or for an array each of its items."""
        while token := self._peek():
            if token == "[":
                yield from self._items()
            else:
                yield self._value(is_top=True)

    def _peek(self) -> str:
        while not (token := _next_token(self._text, self._index)):
            self._index = len(self._text)
            if not self._refill():
                return ""
        self._index = token.start()
        return token[0]

    def _refill(self) -> bool:
        pending = len(self._text) - self._index
        if pending > MAX_EVENT_BYTES:
            raise Damaged(self.line, f"an event is larger than the limit of {MAX_EVENT_BYTES // 2**20} MB")
        more = self._read(min(max(_CHUNK, pending), MAX_EVENT_BYTES + 1 - pending))
        if more:
            self._lines_before, self._text, self._index = self.line - 1, self._text[self._index :] + more, 0
        return bool(more)

    def _value(self, is_top: bool = False) -> Any:
        while True:
            try:
                value, end = _decode(self._text, self._index)
            except RecursionError:
                raise Damaged(self.line, "the JSON is nested too deeply") from None
            except json.JSONDecodeError as error:
                ran_out = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 12
                if (
                    ran_out
                    and is_top
                    and len(self._text) - self._index > MAX_EVENT_BYTES // 4
                    and self._is_wrapper()
                ):
                    return self._members()
                if ran_out and self._refill():
                    continue
                raise self._damage(error, ran_out, is_top) from None
            except ValueError as error:
                raise Damaged(self.line, f"not JSON ({error})") from None
            if end < len(self._text) or not self._refill():
                self._index = end
                return value

    def _is_wrapper(self) -> bool:
        """An object around many events may be larger than any one event is allowed to be."""
        return self._text[self._index] == "{" and bool(re.search(r'"(data|events)"\s*:\s*\[', self._text))

    def _damage(self, error: json.JSONDecodeError, ran_out: bool, is_top: bool) -> Damaged:
        first_line, rest = self.line, self._text[self._index :].strip()
        # A line that is whole, and wrong all the same, is damage wherever it stands.
        is_cut = (
            not rest.endswith("}") or "Unterminated" in error.msg or error.pos >= len(self._text.rstrip())
        )
        ran_out &= is_cut
        if is_top and is_cut and rest.startswith("{") and "\n" not in rest and not self._read(_CHUNK).strip():
            return TornLastLine(first_line, "the last line is cut short")
        line = self._lines_before + error.lineno
        cause = (
            "the file ends in the middle of its JSON"
            if ran_out
            else f"not JSON ({error.msg.removesuffix(' at')})"
        )
        if line > first_line and is_top and not rest.startswith("{\n"):
            line = first_line  # A line of JSON Lines that lost its end runs on into the next.
        return Damaged(line, cause)

    def _items(self) -> Iterator[Any]:
        return self._between("]", self._value)

    def _members(self) -> dict[str, Any]:
        def member() -> tuple[str, Any]:
            name = self._value()
            self._expect(":")
            return str(name), list(self._items()) if self._peek() == "[" else self._value()

        return dict(self._between("}", member))

    def _between[T](self, closing: str, read: Callable[[], T]) -> Iterator[T]:
        self._index += 1
        while self._peek() != closing:
            yield read()
            if self._peek() != closing:
                self._expect(",")
        self._index += 1

    def _expect(self, token: str) -> None:
        if (found := self._peek()) != token:
            cause = f"not JSON (expecting {token!r})" if found else "the file ends in the middle of its JSON"
            raise Damaged(self.line, cause)
        self._index += 1
