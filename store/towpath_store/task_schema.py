"""The part of a job's output schema that each task of `each` must fit."""

import json
from typing import Any

ASKED = "Reply with JSON alone. It must fit this JSON Schema: "
_SHARED = ("$schema", "$defs", "definitions")


def task_schema(output_schema: dict[str, Any] | None, tasks: int) -> dict[str, Any] | None:
    """An array has an item for each task. Any other schema is a single task's."""
    if output_schema is None or output_schema.get("type") != "array":
        return output_schema if tasks == 1 else None
    if not isinstance(items := output_schema.get("items"), dict):
        return None
    return {key: output_schema[key] for key in _SHARED if key in output_schema} | items


def schema_request(schema: dict[str, Any]) -> str:
    """The last line of such a task's description."""
    return ASKED + json.dumps(schema, ensure_ascii=False)


def was_asked_for_json(description: str) -> bool:
    return description.rpartition("\n")[2].startswith(ASKED)
