"""The request body that creates a run, and its conversion to a `NewRun`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from towpath_server.encoding import Json, new_id
from towpath_server.request_models import Checkpoint, Config, OneOrMany, RequestModel, Settings, Text
from towpath_server.runs.lifecycle import NewRun
from towpath_server.storage.filters import Filter
from towpath_server.storage.threads import Ttl

StreamMode = Literal[
    "values",
    "messages",
    "messages-tuple",
    "updates",
    "events",
    "tasks",
    "checkpoints",
    "debug",
    "custom",
    "tools",
    "lifecycle",
]
Breakpoints = Literal["*"] | list[str] | None
Strategy = Literal["reject", "interrupt", "rollback", "enqueue"]


class Send(RequestModel):
    node: str
    input: Any = None


class Command(RequestModel):
    resume: Any = None
    update: Json | list[tuple[str, Any]] | None = None
    goto: str | Send | list[str | Send] | None = None


class Tracing(RequestModel):
    project_name: str | None = None


class GraphOptions(RequestModel):
    """What runs and crons have in common."""

    input: Any = None
    metadata: Json = Field(default_factory=dict)
    config: Config | None = None
    context: Settings | None = None
    webhook: Text | None = None
    interrupt_before: Breakpoints = None
    interrupt_after: Breakpoints = None
    multitask_strategy: Strategy = "enqueue"
    stream_mode: Annotated[list[StreamMode], OneOrMany] = Field(default_factory=lambda: ["values"])  # type: ignore[arg-type]
    stream_subgraphs: bool = False
    stream_resumable: bool = False
    durability: Literal["sync", "async", "exit"] | None = None
    checkpoint_during: bool | None = None


class RunOptions(GraphOptions):
    """A run to create."""

    assistant_id: Text
    command: Command | None = None
    checkpoint: Checkpoint | None = None
    checkpoint_id: Text | None = None
    if_not_exists: Literal["create", "reject"] = "reject"
    on_completion: Literal["delete", "keep"] | None = None
    on_disconnect: Literal["cancel", "continue"] = "continue"
    after_seconds: float = Field(default=0, ge=0, le=3e9)
    strict_resume: bool = False
    langsmith_tracer: Tracing | None = None

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if self.command and self.input:
            raise ValueError("give either input or command, not both")
        return self

    def kwargs(self, *, stateless: bool) -> Json:
        """What the runner needs. Events are kept only if asked for, outright or by naming modes."""
        in_config = (self.config and self.config.configurable) or {}
        start = {
            key: value
            for key in ("checkpoint_id", "checkpoint_ns")
            if isinstance(value := in_config.get(key), str) and value
        }
        start |= self.checkpoint.coordinates() if self.checkpoint else {}
        return {
            "input": self.input,
            "command": self.command and self.command.model_dump(),
            "config": self.config.stored() if self.config else {},
            "context": self.context,
            "checkpoint": start | ({"checkpoint_id": self.checkpoint_id} if self.checkpoint_id else {}) or None,
            "stream_mode": self.stream_mode,
            "subgraphs": self.stream_subgraphs,
            "resumable": self.stream_resumable or self.stream_mode != ["values"],
            "interrupt_before": self.interrupt_before,
            "interrupt_after": self.interrupt_after,
            "durability": self.durability or ("exit" if self.checkpoint_during is False else "sync"),
            "strict_resume": self.strict_resume,
            "webhook": self.webhook,
            "temporary": self.on_completion == "delete" or (stateless and self.on_completion is None),
            "langsmith_project": self.langsmith_tracer and self.langsmith_tracer.project_name,
        }


def new_run(
    options: RunOptions,
    run_id: str,
    thread_id: str | None,
    assistant: Json,
    *,
    owner: Json | None,
    ttl: Ttl | None,
    allowed: Filter = None,
) -> NewRun:
    """With no `thread_id` the run is stateless: it gets a thread of its own, with the run's metadata."""
    return NewRun(
        run_id=run_id,
        thread_id=thread_id or new_id(),
        assistant=assistant,
        metadata=options.metadata,
        kwargs=options.kwargs(stateless=thread_id is None),
        strategy=options.multitask_strategy,
        delay=options.after_seconds,
        owner=owner,
        allowed=allowed,
        new_thread=options.metadata if thread_id is None else None,
        ttl=ttl,
    )
