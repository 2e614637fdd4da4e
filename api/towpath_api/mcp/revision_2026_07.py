"""MCP's revision 2026-07-28, in which each request carries its own version and capabilities.

The tasks extension exists only in this revision. The SDK speaks it from 2.0, which langchain-mcp-adapters does
not yet accept, so its envelope is handled here, around the SDK's types.
"""

from collections.abc import Mapping
from typing import Any, Literal

from fastapi import Response
from fastapi.responses import JSONResponse
from mcp.shared.exceptions import McpError
from mcp.types import INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR, ErrorData
from pydantic import BaseModel, Field, StrictInt, ValidationError

from towpath_api.auth.roles import READING_MCP_METHODS, check_change
from towpath_api.errors import Forbidden, Invalid, NotFound
from towpath_api.http.problems import invalid
from towpath_api.mcp import tasks
from towpath_api.mcp.tools import INSTRUCTIONS, TOOLS, Json, McpCaller, call_tool

REVISION = "2026-07-28"
META = "io.modelcontextprotocol/"
HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION = -32020, -32021, -32022
CACHEABLE = {"ttlMs": 300_000, "cacheScope": "private"}
TASKS = {"extensions": {tasks.EXTENSION: dict[str, Any]()}}


class Capabilities(BaseModel):
    extensions: Json = Field(default_factory=dict)
    elicitation: Json | None = None

    @property
    def forms(self) -> bool:
        return self.elicitation is not None and (not self.elicitation or "form" in self.elicitation)


class Meta(BaseModel):
    revision: str = Field(alias=f"{META}protocolVersion")
    capabilities: Capabilities = Field(alias=f"{META}clientCapabilities")


class Params(BaseModel):
    """Those of every method that is served."""

    meta: Meta = Field(alias="_meta")
    name: str = ""
    arguments: Json | None = None
    task_id: str = Field("", alias="taskId")
    responses: dict[str, Json] = Field(default_factory=dict, alias="inputResponses")


class Envelope(BaseModel):
    jsonrpc: Literal["2.0"]
    id: StrictInt | str | None = None
    method: str
    params: Json = Field(default_factory=dict)


async def respond(body: bytes, headers: Mapping[str, str], caller: McpCaller, version: str) -> Response:
    try:
        request = Envelope.model_validate_json(body)
    except ValidationError as error:
        code = PARSE_ERROR if error.errors()[0]["type"] == "json_invalid" else INVALID_REQUEST
        return _failure(None, ErrorData(code=code, message=invalid(error.errors()).detail), 400)
    if request.id is None:
        return Response(status_code=202)
    try:
        result = await _dispatch(request.method, _params(request, headers), caller)
    except McpError as error:
        return _failure(request.id, error.error, 404 if error.error.code == METHOD_NOT_FOUND else 400)
    except Forbidden as problem:
        return _failure(request.id, ErrorData(code=INVALID_REQUEST, message=problem.detail), 403)
    except (NotFound, Invalid) as problem:
        return _failure(request.id, ErrorData(code=INVALID_PARAMS, message=problem.detail), 200)
    signed = {"resultType": "complete", "_meta": {f"{META}serverInfo": {"name": "towpath", "version": version}}}
    return JSONResponse({"jsonrpc": "2.0", "id": request.id, "result": signed | result})


def _params(request: Envelope, headers: Mapping[str, str]) -> Params:
    """A proxy may route or authorise by the headers, so they must say what the body says."""
    try:
        params = Params.model_validate(request.params)
    except ValidationError as error:
        raise McpError(ErrorData(code=INVALID_PARAMS, message=invalid(error.errors()).detail)) from error
    mirrored = {"mcp-protocol-version": params.meta.revision, "mcp-method": request.method}
    if request.method == "tools/call" and params.name in TOOLS:
        mirrored["mcp-name"] = params.name
    elif request.method.startswith("tasks/") and "mcp-name" in headers:
        mirrored["mcp-name"] = params.task_id
    for name, value in mirrored.items():
        if headers.get(name) != value:
            raise McpError(ErrorData(code=HEADER_MISMATCH, message=f"The {name} header does not match the body."))
    if params.meta.revision != REVISION:
        versions = {"supported": [REVISION], "requested": params.meta.revision}
        raise McpError(ErrorData(code=UNSUPPORTED_VERSION, message="That revision is not served.", data=versions))
    return params


async def _dispatch(method: str, params: Params, caller: McpCaller) -> Json:
    if method not in READING_MCP_METHODS:
        check_change(caller.who)
    capabilities = params.meta.capabilities
    takes_tasks = tasks.EXTENSION in capabilities.extensions
    match method:
        case "server/discover":
            offered = {"tools": {}, **TASKS}
            return {"supportedVersions": [REVISION], "capabilities": offered, "instructions": INSTRUCTIONS, **CACHEABLE}
        case "tools/list":
            return {"tools": [tasks.wire(tool) for tool in caller.tools], **CACHEABLE}
        case "tools/call" if params.name not in TOOLS:
            raise NotFound(f"There is no tool named {params.name[:100]!r}.")
        case "tools/call":
            result = await call_tool(caller, params.name, params.arguments or {})
            if takes_tasks and params.name == "submit_job" and result.structuredContent:
                return await tasks.created(caller, result.structuredContent["id"])
            return tasks.wire(result)
        case "tasks/get" | "tasks/update" | "tasks/cancel" if not takes_tasks:
            message, needed = f"{method} needs the extension {tasks.EXTENSION}.", {"requiredCapabilities": TASKS}
            raise McpError(ErrorData(code=MISSING_CAPABILITY, message=message, data=needed))
        case "tasks/get":
            return await tasks.get(caller, params.task_id, forms=capabilities.forms)
        case "tasks/update":
            return await tasks.update(caller, params.task_id, params.responses)
        case "tasks/cancel":
            return await tasks.cancel(caller, params.task_id)
    raise McpError(ErrorData(code=METHOD_NOT_FOUND, message=f"There is no method {method[:100]!r}."))


def _failure(request_id: int | str | None, error: ErrorData, status: int) -> Response:
    return JSONResponse({"jsonrpc": "2.0", "id": request_id, "error": tasks.wire(error)}, status)
