"""A thread's state, read and changed through its graph, outside any run."""

import contextlib
import copy
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.types import PregelTask, StateSnapshot, StateUpdate
from orjson import loads

from towpath_server import _compat
from towpath_server.auth.caller import Caller, current_caller, run_caller
from towpath_server.context import ServerContext
from towpath_server.db import Row, Tx
from towpath_server.db.fenced import FencedDatabase
from towpath_server.encoding import Json, dumps
from towpath_server.errors import Conflict, Invalid, NotFound, Refusal
from towpath_server.project.graphs import Graph
from towpath_server.storage import assistants, checkpoint_ids, threads
from towpath_server.storage.threads import ThreadState

NO_STATE = StateSnapshot({}, (), {}, None, None, None, (), ())
_CHECKPOINT_KEYS = ("thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint_map")


class ThreadGraph(NamedTuple):
    """A thread's graph with its saver, and a config that names the thread."""

    graph: Graph
    config: RunnableConfig

    def at(self, checkpoint: Json) -> RunnableConfig:
        """The config, pointed at a checkpoint or a subgraph of the same thread."""
        return {"configurable": self.config["configurable"] | checkpoint}


def state_from_snapshot(state: StateSnapshot) -> ThreadState:
    """What a thread shows of a state."""
    interrupts = {task.id: task.interrupts for task in state.tasks if task.interrupts and task.result is None}
    return ThreadState("interrupted" if state.next or interrupts else "idle", dumps(state.values), interrupts)


def view(state: StateSnapshot) -> Json:
    """A state as clients see it."""
    checkpoint, parent = checkpoint_of(state.config) if state.created_at else None, checkpoint_of(state.parent_config)
    return {
        "values": state.values,
        "next": state.next,
        "tasks": [_task(task) for task in state.tasks],
        "metadata": state.metadata,
        "created_at": state.created_at,
        "checkpoint": checkpoint,
        "parent_checkpoint": parent,
        "interrupts": state.interrupts,
        "checkpoint_id": checkpoint and checkpoint.get("checkpoint_id"),
        "parent_checkpoint_id": parent and parent.get("checkpoint_id"),
    }


def checkpoint_of(config: RunnableConfig | None) -> Json | None:
    """The part of a config that names a checkpoint."""
    given = (config or {}).get("configurable", {})
    return {key: given[key] for key in _CHECKPOINT_KEYS if key in given} or None


@contextlib.asynccontextmanager
async def open_graph(
    server: ServerContext, graph_id: str, config: RunnableConfig, caller: Caller, purpose: Any
) -> AsyncIterator[Graph]:
    """A graph for something other than a run. A factory's loopback calls act for the caller."""
    user: Any = caller.user
    runtime: Any = _compat.ReadRuntime(access_context=purpose, user=user, store=server.store())
    config["configurable"] = config.get("configurable", {}) | {"graph_id": graph_id, "langgraph_auth_user": user}
    token = current_caller.set(run_caller(dumps(caller.stored), b"{}") if user else caller)
    try:
        async with server.graphs.open(graph_id, config, runtime) as graph:
            yield graph
    except Refusal:
        raise
    except Exception as error:
        raise Invalid(f"The graph '{graph_id}' raised {type(error).__name__}: {error}") from error
    finally:
        current_caller.reset(token)


@contextlib.asynccontextmanager
async def open_thread(
    server: ServerContext, thread: Row, caller: Caller, *, to_write: bool = False
) -> AsyncIterator[ThreadGraph | None]:
    """The graph that last ran on the thread, or None if the thread has none yet."""
    metadata, thread_id = loads(thread["metadata"]), thread["thread_id"]
    if not isinstance(graph_id := metadata.get("graph_id"), str):
        yield None
        return
    configurable: Json = {}
    with contextlib.suppress(NotFound):
        assistant = await server.db.read_small(
            assistants.get, str(metadata.get("assistant_id")).replace("\0", ""), None
        )
        configurable = assistant["config"].get("configurable", {}) | assistant["context"]
    configurable |= loads(thread["config"]).get("configurable", {}) | {"thread_id": thread_id}
    config: RunnableConfig = {"configurable": configurable}
    async with open_graph(server, graph_id, config, caller, "threads.update" if to_write else "threads.read") as graph:
        # With the saver in the config, as for a run, the top graph would take a subgraph's checkpoint for its own.
        own = copy.copy(graph)
        own.checkpointer = server.saver(
            FencedDatabase(server.db, server.loop, lambda tx: _require_not_busy(tx, thread_id))
        )
        yield ThreadGraph(own, config)


async def update(
    server: ServerContext, thread: Row, caller: Caller, supersteps: Sequence[Sequence[StateUpdate]], checkpoint: Json
) -> Json | None:
    """Apply updates as if nodes had made them. Returns the new checkpoint."""
    thread_id = thread["thread_id"]
    async with open_thread(server, thread, caller, to_write=True) as opened:
        if opened is None:
            raise Invalid(f"Thread {thread_id} has no graph yet. Run one on it, or create it with a graph_id.")
        checkpoint_ids.continue_after(await server.db.read_small(checkpoint_ids.newest, thread_id))
        written = await opened.graph.abulk_update_state(opened.at({"checkpoint_ns": ""} | checkpoint), supersteps)
        state = await opened.graph.aget_state(opened.config)

    def record(tx: Tx, shown: ThreadState) -> None:
        row = threads.require(tx, thread_id, None, lock=True)
        threads.record_state(tx, row, shown, None, busy=row["status"] == "busy", now=server.db.now())

    await server.db.write(record, state_from_snapshot(state))
    if server.streams.wanted(thread_id):
        server.streams.publish(thread_id, "", "state_update", dumps({"state": view(state)}))
    return checkpoint_of(written)


def _require_not_busy(tx: Tx, thread_id: str) -> None:
    if threads.require(tx, thread_id, None, lock=True)["status"] == "busy":
        raise Conflict(f"Thread {thread_id} has a run in flight. Wait for it, or cancel it.")


def _task(task: PregelTask) -> Json:
    nested = task.state
    return {
        "id": task.id,
        "name": task.name,
        "path": task.path,
        "error": task.error,
        "interrupts": task.interrupts,
        "checkpoint": None if isinstance(nested, StateSnapshot) else checkpoint_of(nested),
        "state": view(nested) if isinstance(nested, StateSnapshot) else None,
        "result": task.result,
    }
