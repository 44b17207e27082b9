"""The objects that the service returns: sessions, threads, files and environments."""

from donewatch.simulator.ledger import ADVISOR, Ledger
from donewatch.simulator.wire import SECOND, Json, budget_limit, format_stamp, money

MODEL = "claude-sonnet-5-6"
ADVISOR_MODEL = "claude-opus-5-6"


def default_agent(agent_id: str) -> Json:
    enabled = {"type": "enabled", "inline_agents": {"type": "enabled"}, "predefined_agents": []}
    toolset = {"enabled": True, "permission_policy": {"type": "always_allow"}}
    return {
        "type": "agent",
        "id": agent_id,
        "version": 1,
        "name": "assistant",
        "model": {"id": MODEL},
        "tools": [{"type": "agent_toolset_20260401", "default_config": toolset, "configs": []}],
        "mcp_servers": [],
        "skills": [],
        "execution_identity": {"type": "service_account"},
        "multiagent": {
            "type": "multiagent_20261001",
            "subagents": enabled,
            "workflows": enabled,
            "advisor": {"type": "enabled", "model": ADVISOR_MODEL},
        },
    }


def usage_at(cents: int | None) -> Json:
    """Token counts that are plausible for a cost."""
    if cents is None:
        return {"input_tokens": 1200, "output_tokens": 300}
    return {"input_tokens": cents * 2000, "output_tokens": cents * 260, "list_cost": money(cents)}


def session_usage(ledger: Ledger) -> Json:
    if ledger.usage and ledger.cents is not None and ledger.usage.get("list_cost") == money(ledger.cents):
        return ledger.usage
    return ledger.usage | usage_at(ledger.cents)


def session_object(settings: Json, ledger: Ledger, created: int, now: int) -> Json:
    updated = max(created, ledger.updated, ledger.archived or 0)
    has_ended = ledger.archived is not None or ledger.status == "terminated"
    return {
        **settings,
        **ledger.overrides,
        "status": ledger.status if ledger.archived is None else "terminated",
        "created_at": format_stamp(created),
        "updated_at": format_stamp(updated),
        "archived_at": None if ledger.archived is None else format_stamp(ledger.archived),
        "budget": budget_limit(ledger.budget),
        "usage": session_usage(ledger),
        "stats": _stats(created, updated, now, has_ended),
        "outcome_evaluations": list(ledger.outcomes.values()),
    }


def _stats(created: int, updated: int, now: int, has_ended: bool) -> Json:
    return {"duration_seconds": ((updated if has_ended else max(updated, now)) - created) / SECOND}


def thread_object(settings: Json, ledger: Ledger, thread_id: str, now: int) -> Json:
    thread = ledger.threads[thread_id]
    is_primary = thread_id == ledger.primary
    overrides = thread.overrides or {}
    has_ended = thread.status == "terminated"
    return {
        "id": thread_id,
        "type": "session_thread",
        "parent_thread_id": None if is_primary else ledger.primary,
        "workflow_run_id": thread.run,
        "created_at": format_stamp(thread.created),
        "updated_at": format_stamp(thread.updated),
        "archived_at": format_stamp(thread.updated) if has_ended else None,
        "stats": _stats(thread.created, thread.updated, now, has_ended) if thread.has_run else None,
        "usage": usage_at(None if ledger.cents is None else thread.cents) if thread.has_stopped else None,
        **overrides,
        "session_id": settings["id"],
        "status": thread.status,
        "agent": _thread_agent(settings["agent"], thread.name, thread.run, overrides.get("agent") or {}),
    }


def _thread_agent(session_agent: Json, name: str, run: str | None, known: Json) -> Json:
    kind = known.get("type") or ("advisor" if name == ADVISOR else "inline" if run else "agent")
    if kind == "advisor":
        return {"type": "advisor", "model": ADVISOR_MODEL} | known
    left_out = ("multiagent", "id", "version") if kind == "inline" else ("multiagent",)
    inherited = {key: value for key, value in session_agent.items() if key not in left_out}
    return inherited | {"type": kind, "name": name} | known


def file_object(file: Json, session_id: str) -> Json:
    return file | {"scope": {"type": "session", "id": session_id}}


def environment_object(environment_id: str, *, self_hosted: bool, created: int) -> Json:
    packages: Json = {manager: [] for manager in ("apt", "cargo", "gem", "go", "npm", "pip")}
    cloud = {"type": "cloud", "networking": {"type": "unrestricted"}, "packages": packages}
    return {
        "id": environment_id,
        "type": "environment",
        "name": "simulated",
        "config": {"type": "self_hosted"} if self_hosted else cloud,
        "metadata": {},
        "created_at": format_stamp(created),
        "updated_at": format_stamp(created),
    }
