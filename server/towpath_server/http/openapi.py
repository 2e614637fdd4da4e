"""The OpenAPI document: the protocol routes, and those of the project's own app."""

import inspect
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from towpath_server.encoding import Json
from towpath_server.http.parsing import adapter
from towpath_server.http.router import ProtocolRoute

_REFERENCE = "#/components/schemas/protocol.{model}"
_ERROR = {
    "description": "Refused",
    "content": {"application/json": {"schema": {"type": "object", "properties": {"detail": {}}}}},
}


def document(routes: Sequence[ProtocolRoute], custom: Any) -> Json:
    """Where both have a route, the protocol's is the one that is served and described."""
    app_document: Json = custom.openapi() if hasattr(custom, "openapi") else {}
    bodies, shared = TypeAdapter.json_schemas(
        [(route.body, "validation", adapter(route.body)) for route in routes if route.body], ref_template=_REFERENCE
    )
    paths: Json = {path: dict(item) for path, item in app_document.get("paths", {}).items()}
    for route in routes:
        operation = _operation(route)
        if route.body:
            operation["requestBody"] = {"content": {"application/json": {"schema": bodies[route.body, "validation"]}}}
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    components = app_document.get("components", {})
    protocol_schemas = {f"protocol.{name}": schema for name, schema in shared.get("$defs", {}).items()}
    return app_document | {
        "openapi": "3.1.0",
        "info": app_document.get("info") or {"title": "Towpath", "version": version("towpath")},
        "paths": paths,
        "components": components | {"schemas": components.get("schemas", {}) | protocol_schemas},
    }


def servers(public_url: str | None) -> Json:
    """Without this, a tool would call the document's paths at the root of its host."""
    return {"servers": [{"url": public_url}]} if public_url else {}


def _operation(route: ProtocolRoute) -> Json:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"} | _format(name)}
        for name in route.param_convertors
    ]
    if route.query:
        query = adapter(route.query).json_schema()
        parameters += [
            {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
            for name, schema in query["properties"].items()
        ]
    return {
        "operationId": route.method.lower() + route.path.replace("{", "by_").replace("}", "").replace("/", "_"),
        "tags": [route.group],
        "summary": (inspect.getdoc(route.endpoint) or "").partition("\n")[0],
        "parameters": parameters,
        "responses": {"2XX": {"description": "Done"}, "4XX": _ERROR},
    }


def _format(name: str) -> Json:
    return {"format": "uuid"} if name in ("thread_id", "run_id", "cron_id") else {}
