"""Run routes with no thread in their path: the SDK's stateless runs, and the Agent Protocol's runs."""

from functools import partial
from typing import Any, Self
from uuid import UUID

from orjson import loads
from pydantic import Field, model_validator
from starlette.responses import Response

from towpath_server.db import Row, Tx
from towpath_server.encoding import Json, dumps
from towpath_server.http.responses import ChunkedResponse, json_response
from towpath_server.http.router import Call, Routes
from towpath_server.request_models import Id, Page, Text
from towpath_server.routes import assistants
from towpath_server.routes.create_run import submit
from towpath_server.routes.runs import Joining, Status, cancel_callback, find, join, result, run_headers
from towpath_server.routes.streams import start_streaming
from towpath_server.runs.request import RunOptions
from towpath_server.storage import runs

routes = Routes("runs")


class UnboundRun(RunOptions):
    """The SDK names an `assistant_id`. The Agent Protocol names an `agent_id`, or means the first graph."""

    assistant_id: Text = ""
    agent_id: Text | None = None
    thread_id: Id | None = None
    messages: list[Json] | None = None

    @model_validator(mode="after")
    def _messages_are_input(self) -> Self:
        if self.messages is not None:
            if not isinstance(self.input, dict | None):
                raise ValueError("with messages, input must be an object")
            self.input = (self.input or {}) | {"messages": self.messages}
        return self

    def with_assistant(self, call: Call) -> RunOptions:
        name = self.assistant_id or self.agent_id or next(iter(call.server.project.graphs))
        return self.model_copy(update={"assistant_id": name})


class RunSearch(Page):
    metadata: Json = Field(default_factory=dict)
    status: Status | None = None
    thread_id: Id | None = None
    agent_id: Text | None = None


@routes.add("POST", "/runs")
async def create(call: Call, body: UnboundRun) -> Response:
    """Start a run in the background, by default on a thread of its own that is deleted afterwards."""
    run = await submit(call, body.with_assistant(call), body.thread_id)
    return json_response(_with_agent(run), run_headers(run))


@routes.add("POST", "/runs/wait", long_lived=True)
async def wait(call: Call, body: UnboundRun) -> Response:
    """Start a run and answer with its output; for an `agent_id`, with the run and its values."""
    run = await submit(call, body.with_assistant(call), body.thread_id)
    on_disconnect = cancel_callback(call.server, run["run_id"]) if body.on_disconnect == "cancel" else None
    if body.assistant_id:
        return ChunkedResponse(result(call.server, run), headers=run_headers(run, "join"), on_disconnect=on_disconnect)
    return ChunkedResponse(
        result(call.server, run, partial(_run_with_values, run=run)),
        headers=run_headers(run),
        on_disconnect=on_disconnect,
    )


@routes.add("POST", "/runs/stream", long_lived=True)
async def stream(call: Call, body: UnboundRun) -> Response:
    """Start a run and stream it."""
    return await start_streaming(call, body.with_assistant(call), body.thread_id)


@routes.add("POST", "/runs/search")
async def search(call: Call, body: RunSearch) -> list[Json]:
    """Search the runs of every thread that the caller can see."""
    value: Json = {
        "thread_id": body.thread_id and UUID(body.thread_id),
        "metadata": {},
        "limit": body.limit,
        "offset": body.offset,
    }
    allowed = await call.allow("threads", "search", value)
    assistant_id = body.agent_id and assistants.identify(call, body.agent_id)
    equal = {
        k: v for k, v in (("status", body.status), ("thread_id", body.thread_id), ("assistant_id", assistant_id)) if v
    }
    rows = await call.server.db.read(runs.search, equal, body.metadata, allowed, body.limit, body.offset)
    return [_with_agent(runs.view(row)) for row in rows]


@routes.add("GET", "/runs/{run_id}")
async def get(call: Call) -> Json:
    """Get a run."""
    return _with_agent(runs.view(await find(call)))


@routes.add("GET", "/runs/{run_id}/wait", long_lived=True)
async def wait_for(call: Call) -> Response:
    """Wait for a run to end, and answer with the run and its values."""
    run = await find(call)
    return ChunkedResponse(result(call.server, run, partial(_run_with_values, run=run)), headers=run_headers(run))


@routes.add("GET", "/runs/{run_id}/join", long_lived=True)
async def join_by_id(call: Call, query: Joining) -> Response:
    """Wait for a run to end, and answer with its thread's state."""
    return await join(call, query)


def _with_agent(run: Json) -> Json:
    return run | {"agent_id": run["assistant_id"]}


def _run_with_values(tx: Tx, run: Row | Json) -> bytes | None:
    if (output := runs.output(tx, run["thread_id"], run["run_id"])) is None:
        return None
    row, values = tx.one("SELECT * FROM runs WHERE run_id = ?", run["run_id"]), loads(output)
    messages: Any = values.get("messages") if isinstance(values, dict) else None
    shown = {"messages": [_message(each) for each in messages]} if isinstance(messages, list) else {}
    return dumps({"run": row and _with_agent(runs.view(row)), "values": values, **shown})


def _message(message: Any) -> Any:
    if not isinstance(message, dict) or "role" in message:
        return message
    kind = str(message.get("type"))
    return message | {"role": {"human": "user", "ai": "assistant"}.get(kind, kind)}
