"""Lists what a running Towpath offers to HTTP clients, MCP clients, Prometheus and models, one fact a line."""

import re

from fastapi.routing import iter_route_contexts


def _route(method, path):
    return f"{method.upper()} {re.sub(r'{[^}]*}', '{}', path)}"


def routes(server):
    document = server.get("/openapi.json")
    schemas = document["components"]["schemas"]
    for path, item in document["paths"].items():
        for method, operation in item.items():
            route = _route(method, path)
            yield f"route {route}"
            yield f"operation {route} {operation['operationId']}"
            for parameter in operation.get("parameters", ()):
                if parameter["in"] != "path":
                    yield f"{parameter['in']} {route} {parameter['name']}"
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            yield from (f"body {route} {name}" for name in _properties(body, schemas))
    # The protocol's bodies are listed by route above. The SDKs name their own types for them.
    for name, schema in schemas.items():
        if not name.startswith("protocol."):
            yield f"schema {name}"
            yield from (f"property {name}.{field}" for field in schema.get("properties", ()))
    yield from (f"extension {name}" for name in server.get("/info")["extensions"])
    yield from (f"route GET {path}" for path in ("/docs", "/openapi.json") if server.http.get(path).is_success)


def _properties(schema, schemas):
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    yield from schema.get("properties", ())
    for choice in schema.get("anyOf", ()):
        yield from _properties(choice, schemas)


def pages():
    """The app's routes, since the OpenAPI document leaves the pages out. Only our own pages link to the assets."""
    from towpath_api.app import app

    for route in iter_route_contexts(app.routes):
        if route.path and not route.path.startswith("/assets/"):
            yield from (f"route {_route(method, route.path)}" for method in route.methods or ())


def mcp_tools(server):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
    for tool in server.http.post("/v1/mcp", json=request, headers=headers).json()["result"]["tools"]:
        yield from _tool(f"mcp {tool['name']}", tool["inputSchema"])


def model_tools(server):
    """What the packaged agents offer to their model."""
    job = server.client.submit("<<packaged>>", {"note.md": "Moor here."}).wait(90)
    assert job.status == "succeeded", job
    for agent, script in {"supervisor": "packaged", "researcher": "reader", "writer": "author"}.items():
        for tool in server.model.tools[script]:
            yield from _tool(f"tool {agent}.{tool['name']}", tool["parameters"])


def _tool(fact, schema):
    yield fact
    yield from (f"{fact} {name}" for name in schema.get("properties", ()))
    yield from (f"required {fact.split()[1]} {name}" for name in schema.get("required", ()))


def metrics(server):
    """A metric's labels show once it has a sample, so this comes after a job."""
    for path in ("/metrics", "/v1/metrics"):
        text = server.http.get(path).raise_for_status().text
        for name, kind in re.findall(r"^# TYPE (towpath_\w+) (\w+)", text, re.MULTILINE):
            if not name.endswith("_created"):
                yield f"metric {path} {name} {kind}"
        for name, labels in re.findall(r"^(towpath_\w+)(?<!_created)\{(.*)\}", text, re.MULTILINE):
            yield from (f"label {path} {name} {label}" for label in re.findall(r'(\w+)="', labels))
