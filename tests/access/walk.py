"""Every route of a host: those of its OpenAPI document, and the pages, which the document leaves out."""

import re
import uuid
from dataclasses import dataclass

from fastapi.routing import iter_route_contexts

from towpath_api.app import app

METHODS = {"GET", "POST", "PUT", "PATCH", "DELETE"}
PARAMETER = re.compile(r"\{(\w+)(?::path)?\}")
PUBLIC = {
    "/",
    "/ok",
    "/ready",
    "/info",
    "/docs",
    "/openapi.json",
    "/metrics",
    "/sign-in",
    "/sign-out",
    "/assets/{edition}/{name}",
}
"""All that a stranger may have."""
SELDOM = "0 0 29 2 *"
SAMPLES = {
    "assistant_id": "stub",
    "schedule": SELDOM,
    "namespace": ["notes"],
    "namespace_prefix": [],
    "channels": ["values"],
    "key": "one",
    "value": {},
    "version": 1,
    "text": "Text.",
}


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    schema: dict | None = None

    @property
    def names(self):
        return set(PARAMETER.findall(self.path))

    def call(self, http, ids, **options):
        """Ask with a body that is valid, as far as the document tells. A parameter with no id gets a new one."""
        path = PARAMETER.sub(lambda found: ids.get(found[1], str(uuid.uuid4())), self.path)
        if self.schema is not None:
            fields = SAMPLES | ids | {"thread_ids": [ids.get("thread_id", str(uuid.uuid4()))], "graph_id": "stub"}
            # The official host calls `namespace_prefix` optional, and answers 500 without it.
            names = {*self.schema.get("required", ())} | ({"namespace_prefix"} & {*self.schema.get("properties", ())})
            made = {name: fields.get(name, {}) for name in names}
            options["json"] = self.schema.get("examples", [made])[0]
        elif self.method == "POST":
            options["data"] = {"text": "Text.", "value": "Text."}
        options["headers"] = {"Connection": "close", **options.get("headers", {})}  # as a host does after an error
        return http.request(self.method, path, timeout=90, **options)


def routes_of(http):
    document, found = http.get("/openapi.json").raise_for_status().json(), {}
    for route in iter_route_contexts(app.routes):
        for method in METHODS & set(route.methods or ()):
            found[method, route.path_format] = None
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if method.upper() in METHODS:
                body = operation.get("requestBody", {}).get("content", {}).get("application/json")
                found[method.upper(), path] = body and _resolved(document, body.get("schema", {}))
    return [Route(method, path, schema) for (method, path), schema in found.items()]


def _resolved(document, schema):
    schema = schema.get("anyOf", [schema])[0]
    return document["components"]["schemas"].get(schema["$ref"].rpartition("/")[2], {}) if "$ref" in schema else schema
