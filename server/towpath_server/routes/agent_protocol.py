"""Routes with no thread in their path: the SDK's stateless runs, and the Agent Protocol's views of the same core."""

from functools import partial
from typing import Any, Self
from uuid import UUID

from orjson import loads
from pydantic import Field, model_validator

from towpath_server.db import Row, Tx
from towpath_server.encoding import Json, dumps
from towpath_server.http.models import Id, Page, Text
from towpath_server.http.router import Call, Reply, Routes, json_reply
from towpath_server.routes import assistants
from towpath_server.routes.create_run import submit
from towpath_server.routes.runs import Joining, Status, address, canceller, find, join, result
from towpath_server.routes.streams import start_streaming
from towpath_server.runs.request import RunOptions
from towpath_server.storage import runs

run_routes, agent_routes = Routes("runs"), Routes("assistants")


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

    def addressed(self, call: Call) -> RunOptions:
        name = self.assistant_id or self.agent_id or next(iter(call.server.project.graphs))
        return self.model_copy(update={"assistant_id": name})


class RunSearch(Page):
    metadata: Json = Field(default_factory=dict)
    status: Status | None = None
    thread_id: Id | None = None
    agent_id: Text | None = None


class AgentSearch(assistants.AssistantFilter, Page):
    pass


@run_routes.add("POST", "/runs")
async def create(call: Call, body: UnboundRun) -> Reply:
    """Start a run in the background, by default on a thread of its own that is deleted afterwards."""
    run = await submit(call, body.addressed(call), body.thread_id)
    return json_reply(_with_agent(run), address(run))


@run_routes.add("POST", "/runs/wait", holds=True)
async def wait(call: Call, body: UnboundRun) -> Reply:
    """Start a run and answer with its output; for an `agent_id`, with the run and its values."""
    run = await submit(call, body.addressed(call), body.thread_id)
    on_disconnect = canceller(call.server, run["run_id"]) if body.on_disconnect == "cancel" else None
    if body.assistant_id:
        return Reply(result(call.server, run), headers=address(run, "join"), on_disconnect=on_disconnect)
    return Reply(result(call.server, run, partial(_report, run=run)), headers=address(run), on_disconnect=on_disconnect)


@run_routes.add("POST", "/runs/stream", holds=True)
async def stream(call: Call, body: UnboundRun) -> Reply:
    """Start a run and stream it."""
    return await start_streaming(call, body.addressed(call), body.thread_id)


@run_routes.add("POST", "/runs/search")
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


@run_routes.add("GET", "/runs/{run_id}")
async def get(call: Call) -> Json:
    """Get a run."""
    return _with_agent(runs.view(await find(call)))


@run_routes.add("GET", "/runs/{run_id}/wait", holds=True)
async def wait_for(call: Call) -> Reply:
    """Wait for a run to end, and answer with the run and its values."""
    run = await find(call)
    return Reply(result(call.server, run, partial(_report, run=run)), headers=address(run))


@run_routes.add("GET", "/runs/{run_id}/join", holds=True)
async def join_by_id(call: Call, query: Joining) -> Reply:
    """Wait for a run to end, and answer with its thread's state."""
    return await join(call, query)


@agent_routes.add("POST", "/agents/search")
async def search_agents(call: Call, body: AgentSearch) -> list[Json]:
    """Search agents, which are the assistants."""
    found = sorted(await assistants.matching(call, body), key=lambda each: (each["name"], each["assistant_id"]))
    return [_agent(each) for each in found[body.offset : body.offset + body.limit]]


@agent_routes.add("GET", "/agents/{assistant_id}")
async def get_agent(call: Call) -> Json:
    """Get an agent."""
    return _agent(await assistants.get(call))


@agent_routes.add("GET", "/agents/{assistant_id}/schemas")
async def agent_schemas(call: Call) -> Json:
    """The JSON Schemas of an agent's input, output, state and config."""
    schemas = await assistants.schemas(call)
    shown = {name: schemas[name] or {} for name in ("input_schema", "output_schema", "state_schema", "config_schema")}
    return {"agent_id": assistants.identify(call, call.path["assistant_id"]), **shown}


routes = [*run_routes, *agent_routes]


def _with_agent(run: Json) -> Json:
    return run | {"agent_id": run["assistant_id"]}


def _agent(assistant: Json) -> Json:
    return {
        "agent_id": assistant["assistant_id"],
        "name": assistant["name"],
        "description": assistant["description"] or "",
        "metadata": assistant["metadata"],
        "capabilities": {"ap.io.messages": True, "ap.io.streaming": True},
    }


def _report(tx: Tx, run: Row | Json) -> bytes | None:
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
