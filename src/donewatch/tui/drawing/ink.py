"""Styled lines. All that is drawn passes through `line`, so no text can act on the terminal or be markup."""

import time
from collections.abc import Iterable, Iterator

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from donewatch.text import duration, printable

type Part = str | tuple[str, str] | Strip
"""Plain text, text with a style, or a line that was made earlier."""

# Only the terminal's own colours are used, so its user's light or dark scheme holds.
ACCENT, GOOD, BAD, ALERT, PAUSED, FAINT = "cyan", "green", "red", "yellow", "magenta", "dim"
BLANK = Strip([], 0)


def line(*parts: Part) -> Strip:
    segments: list[Segment] = []
    for part in parts:
        if isinstance(part, Strip):
            segments.extend(part)
            continue
        text, style = (part, "") if isinstance(part, str) else part
        if not text.isprintable():
            text = printable(text).replace("\n", " ").replace("\t", " ")
        if text:
            segments.append(Segment(text, Style.parse(style or "none")))
    return Strip(segments)


def joined(parts: Iterable[Part], between: Part = (" · ", FAINT)) -> Strip:
    return line(*[each for part in parts if part for each in (between, part)][1:])


def clip(part: Part, width: int) -> Strip:
    whole = part if isinstance(part, Strip) else line(part)
    if whole.cell_length <= width:
        return whole
    return line(whole.crop(0, width - 1), ("…", FAINT)) if width > 0 else BLANK


def broken(strip: Strip, width: int, most: int) -> list[Strip]:
    """A line over at most so many, the further ones indented."""
    if most == 1 or strip.cell_length <= width:
        return [clip(strip, width)]
    # Between words if there is a space near the end, and never within a wide character.
    fits = chop_cells(strip.text, max(width, 2))[0]
    cut = cell_len(fits[: fits.rfind(" ", len(fits) * 2 // 3) + 1] or fits)
    return [strip.crop(0, cut), *broken(line("    ", strip.crop(cut)), width, most - 1)]


def column(part: Part, width: int, *, right: bool = False) -> Strip:
    clipped = clip(part, width)
    padding = " " * (width - clipped.cell_length)
    return line(padding, clipped) if right else line(clipped, padding)


def spread(left: Part, right: Part, width: int) -> Strip:
    """Where both do not fit, the left gives way."""
    end = clip(right, width)
    return line(column(left, width - end.cell_length - 2), "  ", end) if end else clip(left, width)


def heading(title: Part, width: int, remark: Part = "") -> Strip:
    start = line((title, "bold") if isinstance(title, str) else title, " ")
    end = line(" ", remark) if remark else BLANK
    return line(start, ("─" * (width - start.cell_length - end.cell_length), FAINT), end)


def restyled(strip: Strip, style: str) -> Strip:
    return line((strip.text, style))


def gauge(share: float, width: int, style: str) -> Strip:
    filled = round(min(max(share, 0.0), 1.0) * width)
    return line(("━" * filled, style), ("─" * (width - filled), FAINT))


def folded(text: str, width: int) -> Iterator[str]:
    """Every character of the text, in pieces that fit."""
    width = max(width, 2)
    for row in printable(text).expandtabs(4).split("\n"):
        if row.isascii():
            yield from (row[start : start + width] for start in range(0, len(row) or 1, width))
        else:
            yield from chop_cells(row, width)


def wrapped(text: str, width: int, most: int) -> list[str]:
    """A sentence broken between words. The last of `most` lines holds all the rest, to be clipped."""
    rows, width = [""], max(width, 2)
    for word in printable(text[: width * (most + 1)]).split():
        # A path, or a script without spaces, may be wider than a line.
        fits_a_line = cell_len(word) <= width
        if rows[-1] and fits_a_line and cell_len(f"{rows[-1]} {word}") > width and len(rows) < most:
            rows.append(word)
            continue
        rows[-1] = f"{rows[-1]} {word}".lstrip()
        while cell_len(rows[-1]) > width and len(rows) < most:
            first, *rest = chop_cells(rows.pop(), width)
            rows += [first, "".join(rest)]
    return rows


def time_of_day(seconds: float) -> str:
    """In UTC, as the stamps are."""
    return time.strftime("%H:%M:%S", time.gmtime(seconds))


def elapsed(seconds: float) -> str:
    """As `duration`, but to the second within an hour."""
    minutes, rest = divmod(max(0, int(seconds)), 60)
    return f"{minutes}m{rest:02}s" if 0 < minutes < 60 else duration(seconds)


def time_axis(span: float, width: int) -> Strip:
    """Marks at round times since the start."""
    steps = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)
    least = span * 10 / max(width, 1)
    step = next((step for step in steps if step >= least), (least // 86400 + 1) * 86400)
    axis = ""
    for index in range(int(span // step) + 1):
        label = "╵" + elapsed(index * step).replace("m00s", "m").replace("h00m", "h")
        start = int(index * step / span * width) if span else 0
        if start + len(label) <= width:
            axis = axis.ljust(start) + label
    return line((axis, FAINT))
