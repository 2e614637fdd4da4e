"""Answers a poll of an unchanged job before FastAPI's routing and validation, which cost more than the answer."""

from contextlib import suppress

import httpx
from fastapi import Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from towpath_api.auth.dependencies import current_owner
from towpath_api.errors import Problem
from towpath_api.jobs.jobs import Jobs
from towpath_api.rest.job_json import etag


class UnchangedPolls:
    """ASGI middleware. It gives only the 304; any other answer, a refusal included, is left to the route."""

    def __init__(self, app: ASGIApp, jobs: Jobs) -> None:
        self._app = app
        self._jobs = jobs

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        folder, _, job_id = scope.get("path", "").rpartition("/")
        is_poll = folder == "/v1/jobs" and scope.get("method") == "GET" and not scope["query_string"]
        answer = None
        if is_poll:  # a project's own auth is shown the path's parameters
            answer = await self._unchanged(Request({**scope, "path_params": {"job_id": job_id}}, receive), job_id)
        await (answer or self._app)(scope, receive, send)

    async def _unchanged(self, request: Request, job_id: str) -> Response | None:
        if known := request.headers.get("if-none-match"):
            with suppress(Problem, httpx.HTTPError):
                if etag(await self._jobs.snapshot(await current_owner(request), job_id)) == known:
                    return Response(status_code=304, headers={"ETag": known})
        return None
