"""Risky settings, found before the first message, while a new session is still cheap."""

from collections.abc import Iterator
from dataclasses import dataclass

from donewatch.events.objects import Agent, Feature, Multiagent, Session, Tool


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    message: str


def findings(session: Session, *, is_attended: bool = False) -> list[Finding]:
    """`is_attended` says that a person, a policy or a callback will answer confirmations."""
    found = []
    if session.budget is None:
        message = (
            "The session has no budget, and one can never be added later. Create the session with "
            'budget = {"type": "limit", "max_list_cost": {"amount": CENTS, "currency": "USD"}}.'
        )
        found.append(Finding("no_budget", message))
    found += _delegation(session.agent)
    agents = [session.agent, *_predefined(session.agent.multiagent)]
    asking = sorted({name for agent in agents for tool in agent.tools or () for name in _asking(tool)})
    if asking and not is_attended:
        message = (
            f"These tools can ask for a confirmation, which has no time limit: {', '.join(asking)}. "
            'Set their permission_policy to {"type": "always_allow"}, or answer them with '
            "`wait --policy FILE` and check with --attended."
        )
        found.append(Finding("tools_ask", message))
    servers = sorted({server.name for agent in agents for server in agent.mcp_servers or ()})
    if servers and not session.vault_ids:
        message = (
            f"The session has no vault, so these MCP servers get no credentials: {', '.join(servers)}. "
            "Create the session with vault_ids."
        )
        found.append(Finding("mcp_without_vault", message))
    return found


def _is_on(feature: Feature | None) -> bool:
    """An omitted or null setting means enabled."""
    return feature is None or feature.type != "disabled"


def _delegation(agent: Agent) -> Iterator[Finding]:
    multiagent = agent.multiagent
    if multiagent is None or multiagent.type == "coordinator":
        return
    members = {"subagents": multiagent.subagents, "workflows": multiagent.workflows}
    inline = [
        name for name, member in members.items() if _is_on(member) and _is_on(member and member.inline_agents)
    ]
    if inline:
        settings = " and ".join(f"multiagent.{name}.inline_agents" for name in inline)
        yield Finding(
            "inline_agents",
            "The model can make up agents of its own, each with the session agent's model "
            f"({agent.model_id}) and all its tools. An omitted or null setting means enabled. "
            f'Set {settings} to {{"type": "disabled"}}, and list predefined_agents.',
        )
    subagents = multiagent.subagents
    if _is_on(subagents) and not (subagents and subagents.predefined_agents):
        yield Finding(
            "subagents_default",
            "Subagents are on, as they are by default, with no predefined agent: the agent can delegate "
            'outside any run. Set multiagent.subagents to {"type": "disabled"}, or list predefined_agents.',
        )


def _predefined(multiagent: Multiagent | None) -> list[Agent]:
    if multiagent is None:
        return []
    members = [member for member in (multiagent.subagents, multiagent.workflows) if member and _is_on(member)]
    return [
        *(multiagent.agents or ()),
        *(agent for member in members for agent in member.predefined_agents or ()),
    ]


_BUILT_IN = {"bash", "edit", "read", "write", "glob", "grep", "web_fetch", "web_search"}


def _asking(tool: Tool) -> Iterator[str]:
    """Under `auto` the server asks whenever it cannot tell."""
    if tool.type == "custom":
        if tool.permission_policy and tool.permission_policy.type != "always_allow":
            yield str(tool.name)
        return
    default, prefix = tool.default_config, f"{tool.mcp_server_name}/" if tool.mcp_server_name else ""
    is_enabled = not default or default.enabled is not False
    usual = "always_ask" if prefix else "always_allow"
    policy = default.permission_policy.type if default and default.permission_policy else usual
    for config in tool.configs or ():
        own_policy = config.permission_policy.type if config.permission_policy else policy
        if (is_enabled if config.enabled is None else config.enabled) and own_policy != "always_allow":
            yield f"{prefix}{config.name}"
    if is_enabled and policy != "always_allow":
        yield from [f"{prefix}*"] if prefix else _BUILT_IN - {config.name for config in tool.configs or ()}
