"""The agent's Markdown as lines."""

from functools import cache, lru_cache

from rich.console import Console
from rich.theme import Theme
from textual.strip import Strip
lazy from markdown_it import MarkdownIt
lazy from rich.markdown import Markdown

from donewatch.text import printable
from donewatch.tui.drawing.ink import ACCENT, FAINT, folded, line

# Markdown takes about a millisecond for each hundred characters, and the screen waits for it.
_LONGEST_RENDERED = 12_000
_LONGEST_SHOWN = 200_000


@cache
def _tools() -> tuple[Console, MarkdownIt]:
    styles = {f"markdown.h{level}": "bold" for level in range(1, 7)}
    styles |= {"markdown.code": ACCENT, "markdown.code_block": ACCENT, "markdown.table.border": FAINT}
    # With HTML on, whatever looks like a tag would vanish.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
    return Console(theme=Theme(styles)), parser


@lru_cache(maxsize=64)
def prose(text: str, width: int) -> list[Strip]:
    if len(text) > _LONGEST_RENDERED:
        rows = [line(row) for row in folded(text[:_LONGEST_SHOWN], width)]
        return rows + [line(("… the rest is in the event's JSON", FAINT))] * (len(text) > _LONGEST_SHOWN)
    console, parser = _tools()
    document = Markdown("", code_theme="ansi_dark", hyperlinks=False)
    document.parsed = parser.parse(printable(text))
    rendered = console.render_lines(document, console.options.update_width(max(width, 8)), pad=False)
    # An entity such as `&#x202e;` is a character only now.
    rows = [line(*((segment.text, str(segment.style or "")) for segment in row)) for row in rendered]
    filled = [index for index, row in enumerate(rows) if row.text.strip()]
    # One blank line in a row is enough where lines are scarce.
    return [rows[index] for index in sorted({*filled, *(index + 1 for index in filled[:-1])})]
