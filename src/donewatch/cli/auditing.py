"""`list`, `report` and `check`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click

from donewatch.cli.options import access_options, duration_option, given, json_option
from donewatch.cli.output import exit_codes_help, remark, say, say_json, show_failure
from donewatch.errors import Undetermined, UsageError
from donewatch.settings import session_id_in
from donewatch.text import dollars, one_line
lazy from donewatch import auditing
lazy from donewatch.audit.render import as_markdown, as_text
lazy from donewatch.audit.report import Report
lazy from donewatch.cli.progress import Progress
lazy from donewatch.cli.signals import run_until_signal
lazy from donewatch.events.objects import Session
lazy from donewatch.waiting import new_job

_LIST_EXAMPLE = """\b
Example:
  donewatch list --status running --metadata job=nightly --older-than 6h --quiet |
    xargs -r donewatch stop --yes
"""


@click.command("list", epilog=_LIST_EXAMPLE)
@click.option(
    "--status", multiple=True, metavar="STATUS,...", help="idle, running, rescheduling or terminated."
)
@click.option("--metadata", multiple=True, metavar="KEY=VALUE", help="Only sessions with all of these.")
@duration_option("--older-than", "Only sessions created longer ago than this.")
@click.option("--quiet", "-q", is_flag=True, help="Print ids only.")
@json_option
@access_options
def list_command(metadata: Sequence[str], quiet: bool, as_json: bool, **options: Any) -> int:
    """The workspace's sessions. Their status is the service's word, not a verdict."""
    pairs = [pair.partition("=") for pair in metadata]
    wanted = {key: value for key, _, value in pairs}
    if not all(key and equals and wanted[key] == value for key, equals, value in pairs):
        raise UsageError("--metadata takes KEY=VALUE, with one value for each key")
    if not all(status.strip(", ") for status in options["status"]):
        raise UsageError("--status is empty; leave it out to list every session")

    async def show() -> int:
        sessions = await auditing.list_sessions_async(metadata=wanted, **given(options))
        for session in sessions:
            if quiet:
                say(session_id_in(session.id))
            elif as_json:
                say_json(_as_json(session))
        if not (quiet or as_json):
            say(_table(sessions)) if sessions else remark("no sessions match")
        return 0

    return run_until_signal(show())


def _as_json(session: Session) -> dict[str, Any]:
    """Not the whole object: an agent's definition can hold a secret in an MCP server's URL."""
    cost, budget = session.usage and session.usage.list_cost, session.budget and session.budget.max_list_cost
    return {
        "session_id": session.id,
        **session.model_dump(mode="json", include={"id", "status", "created_at", "updated_at"}),
        "title": session.title,
        "metadata": session.metadata or {},
        "cost_usd": dollars(cost.amount) if cost else None,
        "budget_usd": dollars(budget.amount) if budget else None,
    }


def _table(sessions: list[Session]) -> str:
    rows = [("SESSION", "STATUS", "CREATED (UTC)", "COST", "TITLE")]
    for listed in map(_as_json, sessions):
        created, cost = (listed["created_at"] or "")[:16].replace("T", " "), listed["cost_usd"]
        rows.append(
            (listed["id"], listed["status"], created, f"${cost}" if cost else "", listed["title"] or "")
        )
    cells = [[one_line(cell, 60) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells)


@click.command("report", epilog=exit_codes_help())
@click.argument("source", metavar="SESSION|FILE")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a CI summary.")
@json_option
@access_options
def report_command(source: str, markdown: bool, as_json: bool, **access: Any) -> int:
    """Ended versus succeeded: each run, each failed thread and its cause, and what was redone."""
    if markdown and as_json:
        raise UsageError("choose one of --markdown and --json")
    session_id = None if auditing.is_file(source) else session_id_in(source)

    async def from_service(session_id: str) -> int:
        progress = Progress(reports_changes=False)
        shown = progress.observer(session_id)
        shown.job = new_job(session_id, given(access | {"threads": True}), "status", [shown])
        with progress.showing():
            report = await auditing.report_from_job(shown.job)
        return show(report)

    def show(report: Report) -> int:
        say_json(report.to_dict()) if as_json else say(as_markdown(report) if markdown else as_text(report))
        return report.verdict.exit_code

    try:
        return (
            run_until_signal(from_service(session_id))
            if session_id
            else show(auditing.report_from_file(source))
        )
    except Undetermined as error:
        return show_failure(session_id, error, as_json)


@click.command("check", epilog="Exits 0 with no findings, 1 with findings, 8 if we could not find out.")
@click.argument("session")
@click.option("--attended", is_flag=True, help="A person or a policy will answer confirmations.")
@json_option
@access_options
def check_command(session: str, as_json: bool, **options: Any) -> int:
    """Risky settings, before the first message, while a new session is still cheap."""
    session_id = session_id_in(session)

    async def show() -> int:
        findings = await auditing.check_async(session_id, **given(options))
        if as_json:
            say_json({"session_id": session_id, "findings": list(map(asdict, findings))})
        else:
            lines = [f"{finding.kind}: {one_line(finding.message, 2000)}" for finding in findings]
            say("\n\n".join(lines) or f"{session_id}: no findings")
        return 1 if findings else 0

    return run_until_signal(show())
