"""A run's `context` and its `configurable` are two names for the same settings."""

import dataclasses
from typing import Any

from pydantic import BaseModel

from towpath_server.encoding import Json


def merged(assistant: Json, kwargs: Json) -> Json:
    """The `config` and the `context` to store. The run's settings win over its assistant's, under either name."""
    asked, context = kwargs["config"], kwargs.get("context") or {}
    settings = assistant["config"].get("configurable", {}) | assistant["context"]
    settings |= asked.get("configurable", {}) | context
    return {
        "config": assistant["config"] | asked | {"configurable": settings},
        "context": {name: settings[name] for name in assistant["context"] | context} or None,
    }


def context_for(schema: Any, kwargs: Json) -> Json | None:
    """What a graph with this context schema is given. With no settings, a class that has defaults gets those."""
    settings, context = kwargs["config"]["configurable"], kwargs.get("context") or {}
    if schema is None:
        return (settings | context) or None
    if dataclasses.is_dataclass(schema):
        fields = [field for field in dataclasses.fields(schema) if field.init]
        given = {field.name: settings[field.name] for field in fields if field.name in settings}
        needy = any(field.default is field.default_factory is dataclasses.MISSING for field in fields)
    elif isinstance(schema, type) and issubclass(schema, BaseModel):
        given = {name: settings[name] for name in schema.model_fields if name in settings} | context
        needy = any(field.is_required() for field in schema.model_fields.values())
    else:
        given = {name: settings[name] for name in getattr(schema, "__annotations__", ()) if name in settings} | context
        needy = True
    return None if needy and not given else given
