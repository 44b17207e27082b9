"""The session, the thread and the output file as pydantic models."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from donewatch.errors import ContactError
from donewatch.events.wire import Json


class Model(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True, protected_namespaces=())

    @classmethod
    def from_service(cls, reply: Json) -> Self:
        try:
            return cls.model_validate(reply)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise ContactError(f"cannot read the service's {cls.__name__}: {place}: {first['msg']}") from None


class Money(Model):
    amount: int
    """Whole US cents."""
    currency: str = "USD"


class Budget(Model):
    max_list_cost: Money | None = None


class Usage(Model):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    active_seconds: float | None = None
    list_cost: Money | None = None


class PermissionPolicy(Model):
    type: str


class ToolConfig(Model):
    name: str | None = None
    enabled: bool | None = None
    permission_policy: PermissionPolicy | None = None


class Tool(ToolConfig):
    """A toolset, with a default and exceptions to it, or one custom tool."""

    type: str
    mcp_server_name: str | None = None
    default_config: ToolConfig | None = None
    configs: list[ToolConfig] | None = None


class McpServer(Model):
    name: str


class Feature(Model):
    """Subagents, workflows, the advisor, or the inline agents of the first two."""

    type: str
    inline_agents: Feature | None = None
    predefined_agents: list[Agent] | None = None


class Multiagent(Model):
    type: str
    agents: list[Agent] | None = None
    subagents: Feature | None = None
    workflows: Feature | None = None
    advisor: Feature | None = None


class ModelConfig(Model):
    id: str


class Agent(Model):
    type: str = "agent"
    name: str | None = None
    model: ModelConfig | str | None = None
    tools: list[Tool] | None = None
    mcp_servers: list[McpServer] | None = None
    multiagent: Multiagent | None = None

    @property
    def model_id(self) -> str | None:
        return self.model.id if isinstance(self.model, ModelConfig) else self.model


class Session(Model):
    id: str
    status: str
    title: str | None = None
    agent: Agent = Agent.model_construct()
    environment_id: str | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    archived_at: datetime | None = None
    budget: Budget | None = None
    usage: Usage | None = None
    metadata: dict[str, str] | None = None
    resources: list[dict[str, Any]] | None = None
    vault_ids: list[str] | None = None


class Thread(Model):
    id: str
    status: str | None = None
    parent_thread_id: str | None = None
    workflow_run_id: str | None = None
    agent: Agent = Agent.model_construct()
    archived_at: datetime | None = None
    usage: Usage | None = None


class OutputFile(Model):
    id: str
    filename: str
    size_bytes: int | None = None
    created_at: datetime | None = None
    downloadable: bool | None = None
