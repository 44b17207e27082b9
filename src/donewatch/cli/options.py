"""Options that several commands share."""

from collections.abc import Callable
from math import isfinite
from typing import Any

import click

from donewatch.errors import UsageError
from donewatch.text import parse_duration
from donewatch.verdict import WARNING_KINDS

type Decorator = Callable[[Any], Any]


def _seconds(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else parse_duration(text)
    except UsageError as error:
        raise click.BadParameter(str(error)) from None


def duration_option(name: str, help: str) -> Decorator:
    return click.option(name, metavar="TIME", callback=_seconds, help=help)


def all_of(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def given(options: dict[str, Any]) -> Any:
    """What the user typed. The defaults are the library's."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def _workspace(context: click.Context, option: click.Parameter, workspace: str | None) -> str | None:
    return workspace or context.find_root().params.get("workspace")


def _speed(context: click.Context, option: click.Parameter, speed: float | None) -> float | None:
    if speed is not None and not (speed > 0 and isfinite(speed)):
        raise click.BadParameter("it must be a number above zero")
    return speed


def speed_option(help: str, default: float | None = 1.0) -> Decorator:
    return click.option("--speed", type=float, default=default, metavar="N", callback=_speed, help=help)


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
access_options = all_of(
    click.option(
        "--workspace", metavar="ID", callback=_workspace, help="The workspace, if the key spans several."
    ),
    click.option(
        "--max-reads-per-minute",
        type=click.IntRange(min=1),
        metavar="N",
        help="This process's share of the organisation's 1,200 reads a minute. [default: 600]",
    ),
)
pace_options = all_of(
    duration_option(
        "--stall-timeout", "Silence after which an idle, unfinished session is stalled. [default: 5m]"
    ),
    duration_option("--grace", "How long the server is given to restart the work by itself. [default: 60s]"),
    duration_option("--recheck", "How often the session object is read. [default: 30s]"),
)
success_options = all_of(
    click.option("--strict", is_flag=True, help="Any warning turns done into failed."),
    click.option(
        "--fail-on", multiple=True, metavar="KIND,...", help=f"These warnings do: {', '.join(WARNING_KINDS)}."
    ),
)
