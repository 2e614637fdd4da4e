"""The route of the MCP endpoint."""

import asyncio
import importlib

from fastapi import APIRouter, HTTPException, Request, Response

from towpath_api.auth.dependencies import Admitted, Owner
from towpath_api.http.base_url import base_url
from towpath_api.http.problems import PROBLEMS, ProblemRoute
from towpath_api.jobs.jobs import Jobs

EXAMPLE = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
BODY = {"required": True, "content": {"application/json": {"schema": {"type": "object"}, "example": EXAMPLE}}}


def mcp_routes(jobs: Jobs) -> APIRouter:
    router = APIRouter(prefix="/v1/mcp", tags=["MCP"], route_class=ProblemRoute, responses=PROBLEMS)

    @router.post("", openapi_extra={"requestBody": BODY})
    async def call_mcp(request: Request, caller: Admitted) -> Response:
        """MCP over Streamable HTTP, with tools that submit, follow, answer, steer and cancel the caller's jobs."""
        await asyncio.to_thread(importlib.import_module, "towpath_api.mcp.endpoint")  # too slow for every start
        from towpath_api.mcp.endpoint import respond
        from towpath_api.mcp.tools import McpCaller

        return await respond(request, McpCaller(jobs, caller, base_url(request)))

    @router.api_route("", methods=["GET", "DELETE"], include_in_schema=False)
    async def refuse_session(owner: Owner) -> None:
        raise HTTPException(405, "This MCP endpoint keeps no session and no stream. Use POST.", {"Allow": "POST"})

    return router
