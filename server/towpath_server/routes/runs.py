"""Runs: create, read, wait for, cancel and delete. A route with no thread in its path finds the run by its id."""

import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import partial
from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import Field, model_validator
from starlette.responses import Response

from towpath_server.context import ServerContext
from towpath_server.db import Row, Tx
from towpath_server.encoding import Json
from towpath_server.errors import Conflict, NotFound, Unavailable
from towpath_server.events.changes import LIVE_STATUSES
from towpath_server.events.waiting import wait_for_event
from towpath_server.http.responses import ChunkedResponse, LastChunk, json_response, no_content
from towpath_server.http.router import Call, Routes
from towpath_server.request_models import Id, OneOrMany, Page, RequestModel
from towpath_server.routes.create_run import prepare, submit
from towpath_server.runs.request import RunOptions
from towpath_server.storage import runs, threads

routes = Routes("runs")

Status = Literal["pending", "running", "error", "success", "timeout", "interrupted"]


class BatchedRun(RunOptions):
    thread_id: Id | None = None


class RunListing(Page):
    status: Status | None = None
    select: Annotated[list[runs.Field], OneOrMany] = Field(default_factory=list)


class Action(RequestModel):
    action: Literal["interrupt", "rollback"] = "interrupt"


class Cancelling(Action):
    wait: bool = False


class Joining(RequestModel):
    cancel_on_disconnect: bool = False


class Targets(RequestModel):
    thread_id: Id | None = None
    run_ids: list[Id] | None = None
    status: Literal["pending", "running", "all"] | None = None

    @model_validator(mode="after")
    def _some(self) -> Self:
        if not (self.status or self.run_ids):
            raise ValueError("give run_ids or a status")
        return self


def run_headers(run: Row | Json, action: str = "") -> dict[str, str]:
    """The headers that name a run, and say where a dropped client picks it up again."""
    path = f"/threads/{run['thread_id']}/runs/{run['run_id']}"
    return {"content-location": path} | ({"location": f"{path}/{action}"} if action else {})


async def find(call: Call, action: str = "read", /, **more: object) -> Row:
    """The run in the path, if the caller may do this to its thread."""
    run_id, thread_id = call.path["run_id"], call.path.get("thread_id")
    if thread_id is None:
        known = await call.server.db.read_small(runs.summary, run_id)
        thread_id = known["thread_id"] if known else run_id
    allowed = await call.allow("threads", action, {"thread_id": UUID(thread_id), "run_id": UUID(run_id), **more})
    return await call.server.db.read_small(runs.require, thread_id, run_id, allowed)


def _shown(server: ServerContext, run: Row) -> Json:
    unserved = run["status"] == "pending" and not server.serves(run["graph_id"])
    return runs.view(run) | ({"unserved": True} if unserved else {})


def cancel_callback(server: ServerContext, run_id: str) -> Callable[[], Awaitable[None]]:
    """What to do when a client that asked for it disconnects. A shutdown cuts connections too, and cancels nothing."""

    async def cancel_run() -> None:
        if not server.closing:
            await server.db.write(server.lifecycle.cancel, run_id, "interrupt", server.db.now())

    return cancel_run


async def result(
    server: ServerContext, run: Row | Json, read: Callable[[Tx], bytes | None] | None = None
) -> AsyncGenerator[bytes, None]:
    """The run's output once it has ended, after blank lines that keep the connection alive."""
    read = read or partial(runs.output, thread_id=run["thread_id"], run_id=run["run_id"])
    with server.signals.watch(run["run_id"]) as wakeup:
        while True:
            with contextlib.suppress(Unavailable):
                if (output := await server.db.read_small(read)) is not None:
                    yield LastChunk(output)
                    return
            if not await wait_for_event(wakeup, server.settings.heartbeat_seconds):
                yield b"\n"


@routes.add("POST", "/threads/{thread_id}/runs")
async def create(call: Call, body: RunOptions) -> Response:
    """Start a run in the background. It is stored before this answers."""
    run = await submit(call, body, call.path["thread_id"])
    return json_response(run, run_headers(run))


@routes.add("POST", "/threads/{thread_id}/runs/wait", long_lived=True)
async def wait(call: Call, body: RunOptions) -> Response:
    """Start a run and answer with its output."""
    run = await submit(call, body, call.path["thread_id"])
    on_disconnect = cancel_callback(call.server, run["run_id"]) if body.on_disconnect == "cancel" else None
    return ChunkedResponse(result(call.server, run), headers=run_headers(run, "join"), on_disconnect=on_disconnect)


@routes.add("POST", "/runs/batch")
async def create_batch(call: Call, body: list[BatchedRun]) -> list[Json]:
    """Start several runs: all of them, or none."""
    prepared = [await prepare(call, each, each.thread_id) for each in body]

    def submit_all(tx: Tx, now: float) -> list[Json]:
        for thread_id in sorted({each.thread_id for each in body if each.thread_id}):
            threads.find(tx, thread_id, lock=True)
        return [call.server.lifecycle.submit(tx, new, now) for new in prepared]

    return await call.server.db.write(submit_all, call.server.db.now())


@routes.add("GET", "/threads/{thread_id}/runs")
async def list_runs(call: Call, query: RunListing) -> list[Json]:
    """A thread's runs, newest first."""
    allowed = await call.allow_thread("search", metadata={})
    read = call.server.db.read_small if query.limit + query.offset <= 20 and not query.status else call.server.db.read
    rows = await read(runs.list_on, call.path["thread_id"], allowed, query.status, query.limit, query.offset)
    return [runs.view(row, query.select) if query.select else _shown(call.server, row) for row in rows]


@routes.add("GET", "/threads/{thread_id}/runs/{run_id}")
async def get(call: Call) -> Json:
    """Get a run."""
    return _shown(call.server, await find(call))


@routes.add("GET", "/threads/{thread_id}/runs/{run_id}/join", long_lived=True)
async def join(call: Call, query: Joining) -> Response:
    """Wait for a run to end, and answer with its thread's state."""
    run = await find(call)
    if query.cancel_on_disconnect:
        await find(call, "update", action="interrupt", metadata={})
    on_disconnect = cancel_callback(call.server, run["run_id"]) if query.cancel_on_disconnect else None
    return ChunkedResponse(result(call.server, run), headers=run_headers(run, "join"), on_disconnect=on_disconnect)


@routes.add("POST", "/runs/{run_id}/cancel")
@routes.add("POST", "/threads/{thread_id}/runs/{run_id}/cancel")
async def cancel(call: Call, query: Cancelling) -> Response:
    """Cancel a run that has not ended."""
    server, run = call.server, await find(call, "update", action=query.action, metadata={})
    if not await server.db.write(server.lifecycle.cancel, run["run_id"], query.action, server.db.now()):
        raise NotFound("Unfinished run", run["run_id"])

    def ended(tx: Tx) -> bytes | None:
        return None if (now := runs.summary(tx, run["run_id"])) and now["status"] in LIVE_STATUSES else b"{}"

    return ChunkedResponse(result(server, run, ended), headers=run_headers(run, "join")) if query.wait else no_content()


@routes.add("POST", "/runs/cancel")
async def cancel_many(call: Call, body: Targets, query: Action) -> Response:
    """Cancel runs by id or by status. Runs that the caller cannot see are left alone."""
    server, ids = call.server, set(body.run_ids or ())
    value: Json = {"thread_id": body.thread_id and UUID(body.thread_id), "action": query.action, "metadata": {}}
    await call.allow("threads", "update", value)
    chosen = [
        run
        for run in await (
            server.db.read_small(runs.live_on, body.thread_id) if body.thread_id else server.db.read(runs.all_live)
        )
        if (not ids or run["run_id"] in ids) and body.status in (None, "all", run["status"])
    ]
    cancelled = 0
    # Waiting runs go first, or one of them would start in the place of a cancelled one.
    for run in sorted(chosen, key=lambda run: (run["started_at"] is not None, -run["due_at"])):
        allowed = await call.allow("threads", "update", value | {"thread_id": UUID(run["thread_id"])})
        with contextlib.suppress(NotFound):
            await server.db.read_small(threads.require, run["thread_id"], allowed)
            cancelled += await server.db.write(server.lifecycle.cancel, run["run_id"], query.action, server.db.now())
    if ids and not cancelled:
        raise NotFound("Unfinished run", min(ids))
    return no_content()


@routes.add("DELETE", "/runs/{run_id}")
@routes.add("DELETE", "/threads/{thread_id}/runs/{run_id}")
async def delete(call: Call) -> Response:
    """Delete a run that is not executing. The state that it made stays."""
    run_id = (await find(call, "delete"))["run_id"]

    def remove(tx: Tx, now: float) -> None:
        call.server.lifecycle.cancel(tx, run_id, "interrupt", now)
        if (run := runs.summary(tx, run_id)) and run["status"] in LIVE_STATUSES:
            raise Conflict(f"Run {run_id} is running. Cancel it first.")
        tx.run("DELETE FROM runs WHERE run_id = ?", run_id)

    await call.server.db.write(remove, call.server.db.now())
    return no_content()
