"""What a task record says of a map: that its thread runs one, or that it is a batch of one."""

from typing import Any

from pydantic import BaseModel, Field

from towpath.models.spec import MapSpec
from towpath_store.graph_info import WorkerSpec

MAP_WORKER, BATCH_WORKER = "map", "batch"
ROWS_FAILED = "rows_failed"
"""The error code of a batch that has done all its rows, and in which some failed."""
ORDER = "propertyOrdering"
"""A schema's own list of its properties. Some stores do not keep the order of an object's keys."""


class MapRequest(BaseModel):
    """One question for every item."""

    prompt: str
    spec: MapSpec
    table_of: str | None = Field(default=None, description="The id of the map task whose table gives the rows.")


class Batch(BaseModel):
    """A task that answers one page of its parent's map."""

    page: int
    items: int = Field(description="How many of the page's items had no stored answer.")
    width: int = Field(description="How many it asks at once, and so how much of `max_parallel` it takes.")


def map_worker(graph_id: str) -> WorkerSpec:
    """A map task runs on the supervisor's own graph, which every project has."""
    return WorkerSpec(name=MAP_WORKER, description="Runs a map.", graph_id=graph_id, update_strategy="enqueue")


def field_names(schema: dict[str, Any]) -> list[str]:
    """The schema's properties, in the order in which they were written."""
    listed, properties = schema.get(ORDER), schema["properties"]
    first = [name for name in listed if isinstance(name, str)] if isinstance(listed, list) else []
    return [name for name in dict.fromkeys([*first, *properties]) if name in properties]


def with_field_order(spec: MapSpec) -> MapSpec:
    """The spec as it is stored."""
    return spec.model_copy(update={"item_schema": spec.item_schema | {ORDER: field_names(spec.item_schema)}})
