"""Health, versions, metrics, documentation and the feed of transitions."""

import asyncio
from collections.abc import AsyncGenerator
from functools import cache
from importlib.metadata import version
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import Field
from starlette.responses import Response

from towpath_server.encoding import Json, dumps
from towpath_server.errors import Forbidden, Unavailable
from towpath_server.http import openapi
from towpath_server.http.app import OPEN_STREAMS
from towpath_server.http.docs_page import HEADERS, render_docs
from towpath_server.http.responses import JSON, ChunkedResponse, LastChunk
from towpath_server.http.router import Call, ProtocolRoute, Routes
from towpath_server.request_models import RequestModel, Text
from towpath_server.storage import runs

routes = Routes("meta")
_READY_SECONDS = 3
_version = cache(version)


class Poll(RequestModel):
    cursor: Text | None = None
    wait: float = Field(default=0, ge=0, le=3600)
    namespace: Text | None = None


@routes.add("GET", "/ok", public=True)
async def ok(call: Call) -> Json:
    """Whether the process is alive."""
    return {"ok": True}


@routes.add("GET", "/ready", public=True)
async def ready(call: Call) -> Json:
    """Whether the database takes a transaction."""
    try:
        async with asyncio.timeout(_READY_SECONDS):
            await call.server.db.write(lambda tx: tx.run("UPDATE migrations SET version = 1 WHERE version = 1"))
    except TimeoutError:
        raise Unavailable(f"The database did not answer in {_READY_SECONDS} seconds.") from None
    return {"ok": True}


@routes.add("GET", "/info", public=True)
async def info(call: Call) -> Json:
    """Versions, and what this server offers beyond the protocol."""
    return {
        "version": _version("towpath"),
        "langgraph_py_version": _version("langgraph"),
        "flags": {"assistants": True, "crons": True, "langsmith": False, "strict_resume": True},
        "host": {"kind": "self-hosted", "name": "towpath"},
        "extensions": {
            "transitions": "/transitions",
            "runners": "/runners",
            "single_process": call.server.single_process,
            "idempotent_runs": True,
            "runner_only": call.server.settings.runner_only,
        },
    }


@routes.add("GET", "/metrics", public=True)
async def metrics(call: Call) -> Response:
    """Prometheus metrics of runs and the queue."""
    readings = await call.server.db.read(runs.backlog, call.server.db.now()) | {
        "streams": call.request.scope[OPEN_STREAMS]
    }
    return Response(call.server.metrics.render(readings), media_type=CONTENT_TYPE_LATEST)


@routes.add("GET", "/runners")
async def runners(call: Call) -> Json:
    """The queue of runs, and the live processes. Only the project's own app may ask, through its loopback client."""
    if not call.caller.trusted:
        raise Forbidden("Only the project's own app may list the runners.")
    listed = [each._asdict() | {"load": each.load and each.load._asdict()} for each in call.server.processes()]
    return await call.server.db.read(runs.backlog, call.server.db.now()) | {"processes": listed}


@routes.add("GET", "/transitions")
async def transitions(call: Call, query: Poll) -> Response:
    """Long-poll for changes. Only the project's own app may, through its loopback client."""
    if not call.caller.trusted:
        raise Forbidden("Only the project's own app may read transitions.")
    if not (feed := call.server.signals.transitions).complete:
        raise Unavailable("Some process of the cluster cannot be heard through Redis.")

    async def page() -> AsyncGenerator[bytes, None]:
        yield LastChunk(dumps(await feed.poll(query.cursor, query.wait, query.namespace) | {"share": feed.share}))

    return ChunkedResponse(page())


def documentation(described: list[ProtocolRoute], custom: Any) -> Routes:
    """The routes that describe the others."""
    pages = Routes("meta")
    document = cache(lambda url: dumps(openapi.document(described, custom) | openapi.servers(url)))
    page = cache(lambda: render_docs(openapi.document(described, custom)))

    @pages.add("GET", "/openapi.json", public=True)
    async def schema(call: Call) -> Response:
        """This document."""
        return Response(document(call.server.settings.public_url), media_type=JSON)

    @pages.add("GET", "/docs", public=True)
    async def docs(call: Call) -> Response:
        """This document as a page."""
        return Response(page(), headers=HEADERS, media_type="text/html; charset=utf-8")

    if custom is None:
        pages.add("GET", "/", public=True)(ok)
    return pages
