"""What an event or a call's input says, in a line or in full."""

import json

from donewatch.events.wire import Json, cost_cents, dig, text_of
from donewatch.text import one_line
from donewatch.tui.drawing.ink import ACCENT, ALERT, BAD, FAINT, GOOD, PAUSED
from donewatch.tui.drawing.looks import money

_LONGEST = 600
_FAMILY_STYLES = {"user": GOOD, "agent": ACCENT, "workflow_run": PAUSED, "span": FAINT}
_TELLING_FIELDS = (
    ("name",),
    ("description",),
    ("stop_reason", "type"),
    ("result", "type"),
    ("result",),
    ("result", "error", "type"),
    ("error", "type"),
    ("error", "message"),
    ("explanation",),
)


def as_text(value: object, indent: int | None = None) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def input_gist(value: object) -> str:
    if not isinstance(value, dict):
        return "" if value is None else _flattened(value)
    if value.keys() == {"command"}:
        return _flattened(value["command"])
    return one_line(", ".join(f"{name}: {_flattened(each)}" for name, each in value.items()), _LONGEST)


def _flattened(value: object) -> str:
    """Neither a second command nor a cut may pass unnoticed in what someone is asked to allow."""
    text = as_text(value)
    rows = filter(str.strip, text[:_LONGEST].split("\n"))
    return one_line(" ⏎ ".join(rows) + "…" * (len(text) > _LONGEST), _LONGEST)


def event_gist(event: Json) -> str:
    said = [value for path in _TELLING_FIELDS if isinstance(value := dig(event, *path), str)]
    if "input" in event:
        said.append(input_gist(event["input"]))
    if (cost := cost_cents(event)) is not None:
        said.append(money(cost))
    if isinstance(tokens := dig(event, "model_usage", "output_tokens"), int):
        said.append(f"{tokens:,} tokens out")
    said.append(text_of(event.get("content"))[:_LONGEST])
    return one_line(" · ".join(filter(None, said)))


def event_mark(event: Json) -> tuple[str, str]:
    """The symbol and the style of its type."""
    kind = str(event.get("type"))
    if event.get("is_error") or kind.endswith("error") or dig(event, "result", "error"):
        return "✗", BAD
    if event.get("evaluated_permission") == "ask" or dig(event, "stop_reason", "type") == "requires_action":
        return "◆", ALERT
    return " ", _FAMILY_STYLES.get(kind.partition(".")[0], "")
