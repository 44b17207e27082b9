"""`watch` and `demo`, and the dashboard for `replay --watch`."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from donewatch.cli.options import access_options, given, pace_options, speed_option
from donewatch.cli.output import show_verdict
from donewatch.clock import Clock
from donewatch.errors import UsageError
from donewatch.settings import session_id_in
from donewatch.verdict import worst_exit_code
lazy from donewatch.api.service import Service
lazy from donewatch.cli.signals import run_until_signal
lazy from donewatch.cli.waiting import judge
lazy from donewatch.plan import Options, Plan, access_in
lazy from donewatch.recording.replay import Timeline
lazy from donewatch.simulator.demo import DEMO_SPEED, contract_review
lazy from donewatch.testing import Simulator
lazy from donewatch.tui import launch


def _leave_in_scrollback(parting: launch.Parting, as_json: bool = False) -> int:
    for verdict in parting.verdicts:
        show_verdict(verdict, as_json)
    return 128 + parting.signal if parting.signal else worst_exit_code(parting.verdicts)


def _has_terminal() -> bool:
    """Textual draws on stderr."""
    return sys.stdout.isatty() and sys.stderr.isatty()


def _require_terminal(instead: str) -> None:
    if not _has_terminal():
        raise UsageError(f"the dashboard needs a terminal; here, use {instead}")


def _watch(sessions: Sequence[str], options: Options) -> int:
    session_ids, plan = list(dict.fromkeys(map(session_id_in, sessions))), Plan(options)
    service = Service(**access_in(options))
    return _leave_in_scrollback(launch.watch(service, session_ids, plan.criteria, plan.recheck))


def watch_replay(timeline: Timeline, speed: float, as_json: bool) -> int:
    _require_terminal("--timeline")
    return _leave_in_scrollback(launch.replay(timeline, speed), as_json)


@click.command("watch")
@click.argument("sessions", metavar="[SESSION...]", nargs=-1)
@pace_options
@access_options
def watch_command(sessions: Sequence[str], **options: Any) -> int:
    """The dashboard. With no session, the workspace's sessions. Press ? for the keys."""
    _require_terminal("`donewatch wait` or `donewatch list`")
    return _watch(sessions, given(options))


@click.command("demo")
@speed_option("Play this many times as fast as the usual minute.")
def demo_command(speed: float) -> int:
    """Watch a simulated review of 300 contracts. It needs no key and no network."""
    # Both ends share a fast clock, so the times and the burn rate are those of the real thing.
    clock = Clock(speed=DEMO_SPEED)
    with Simulator(clock=clock) as simulator:
        session = simulator.add(contract_review(), played=0)
        session.play(speed=speed)
        options: Options = {
            "base_url": simulator.url,
            "api_key": simulator.api_key,
            "recheck": 10,
            "clock": clock,
        }
        if _has_terminal() and sys.stdin.isatty():
            return _watch([session.id], options)
        return run_until_signal(judge([session.id], options, "wait", as_json=False))
