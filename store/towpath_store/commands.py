"""What a supervisor asks the reconciler to do: start, update or cancel a task."""

import json
from typing import Any, Literal
from uuid import UUID, uuid5

from pydantic import BaseModel, Field

from towpath_store.map_request import Batch, MapRequest


def derive_id(thread_id: str, *place: object) -> str:
    """The same id for the same place in the same thread."""
    return str(uuid5(UUID(thread_id), json.dumps(place)))


def planned_task_id(job_id: str, index: int) -> str:
    """The id of the task at that place in a job's plan."""
    return derive_id(job_id, "plan", index)


class TaskLaunch(BaseModel):
    """A task that a supervisor wants started."""

    id: str
    worker: str
    graph_id: str
    url: str | None = None
    description: str
    inputs: list[str] | None = None
    history: list[dict[str, Any]] | None = None
    update_strategy: Literal["interrupt", "enqueue"] = "interrupt"
    map: MapRequest | None = None
    batch: Batch | None = None
    item: int | None = None


class TaskCommand(BaseModel):
    """What a supervisor asks for. Its id is derived from the step that made it, so a replayed step stores it once."""

    id: str
    sender: str
    order: tuple[int, int] = Field(description="The sender's step, and the call's place in it.")
    kind: Literal["launch", "update", "cancel"]
    launches: list[TaskLaunch] = Field(default_factory=list)
    task: str = ""
    text: str = ""
