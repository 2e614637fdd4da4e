"""One attempt at a run: open its graph, stream it, and read the state that it leaves."""

import logging
from functools import partial
from typing import Any, cast
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel, LastValue
from langgraph.errors import UnknownInterruptError
from langgraph.runtime import Runtime
from langsmith import tracing_context
from orjson import loads

from towpath_server import _compat
from towpath_server.auth.caller import current_caller, run_caller
from towpath_server.context import ServerContext
from towpath_server.db import Row
from towpath_server.db.fenced import FencedDatabase
from towpath_server.encoding import Json, describe, dumps
from towpath_server.errors import Superseded
from towpath_server.execution.output import OutputFilter, hidden_keys
from towpath_server.execution.resuming import (
    PriorProgress,
    at_breakpoint,
    graph_input,
    keep_finished_tasks,
    load_prior_progress,
)
from towpath_server.execution.stream_writer import StreamWriter
from towpath_server.execution.thread_state import state_from_snapshot
from towpath_server.project.graphs import Graph
from towpath_server.runs.configurable import context_for
from towpath_server.runs.lifecycle import Outcome
from towpath_server.storage import checkpoint_history
from towpath_server.storage.threads import ThreadState
from towpath_server.telemetry.logs import log_as

logger = logging.getLogger("towpath_server.runs.attempt")  # the released name, which log filters may use
_STORED_AS_SEEN = (LastValue, BinaryOperatorAggregate, DeltaChannel)


class Attempt:
    """Everything that it writes, through the saver or the store, passes the fence of its token."""

    def __init__(self, server: ServerContext, run: Row, thread: Row, token: str) -> None:
        self._server, self._run = server, run
        self._kwargs: Json = loads(run["kwargs"])
        self._after_failure = thread["error"] is not None
        """The thread's last run was cancelled or failed, perhaps in the middle of a step."""
        self._owner = run_caller(run["owner"], thread["metadata"])
        self._writer = StreamWriter(server.streams, run["thread_id"], run["run_id"], token, self._kwargs)
        fence = partial(server.lifecycle.fence, run_id=run["run_id"], token=token)
        db = server.db.ordered()
        self._cleanup_db = FencedDatabase(db, server.loop, partial(fence, even_if_cancelled=True), run["run_id"])
        # With "sync" every finished step is stored already, so nothing need land after a cancel.
        strict = FencedDatabase(db, server.loop, partial(fence, even_if_cancelled=False), run["run_id"])
        self._db = strict if self._kwargs["durability"] == "sync" else self._cleanup_db
        self._store = server.store(self._db)
        self._graph: Graph | None = None

    async def run(self, *, resumed: bool) -> Outcome:
        """Run the graph to its end, a pause or an error. `resumed` says that an earlier attempt began."""
        current_caller.set(self._owner)
        run = self._run
        log_as(run)
        self._writer.send("metadata", {"run_id": run["run_id"], "attempt": run["attempts"]})
        try:
            progress = PriorProgress()
            if resumed:
                progress = await self._db.write(
                    load_prior_progress, run["thread_id"], run["run_id"], self._server.serde
                )
            runtime = _compat.ExecutionRuntime(
                access_context="threads.create_run",
                user=self._user,
                store=self._store,
                context=context_for(None, self._kwargs),
            )
            async with self._server.graphs.open(run["graph_id"], self._config(), runtime) as graph:
                self._graph, hidden = graph, hidden_keys(graph)
                self._writer.output = OutputFilter(hidden)
                if progress.checkpointed and await at_breakpoint(graph, self._config_with_storage(), self._kwargs):
                    return Outcome("success", state=await self.state(), hidden=hidden)
                await self._stream(graph, progress)
                state = self._streamed_state(graph) or state_from_snapshot(
                    await graph.aget_state(self._config_with_storage())
                )
                return Outcome("success", state=state, hidden=hidden)
        except Superseded as error:
            return Outcome("error", describe(error))  # `finish` records the cancel instead, or nothing.
        except (Exception, SystemExit) as error:
            logger.warning("Run %s failed", run["run_id"], exc_info=error)
            return Outcome("error", describe(error), await self.state(), isinstance(error, UnknownInterruptError))

    async def cancelled(self, action: str) -> Outcome:
        """The outcome of a cancel, after undoing the run's steps if it is a rollback."""
        if action == "rollback":
            await self._cleanup_db.write(checkpoint_history.roll_back, self._run["thread_id"], self._run["run_id"])
        return Outcome(action, state=await self.state(), hidden=self._writer.output.hidden)

    async def state(self) -> ThreadState | None:
        """The thread's state as stored, or None if the graph cannot tell."""
        current_caller.set(self._owner)
        try:
            if self._graph is not None:
                return state_from_snapshot(await self._graph.aget_state(self._config_with_storage()))
            runtime = _compat.ReadRuntime(access_context="threads.read", user=self._user, store=self._store)
            async with self._server.graphs.open(self._run["graph_id"], self._config(), runtime) as graph:
                return state_from_snapshot(await graph.aget_state(self._config_with_storage()))
        except Exception as error:
            logger.warning("Cannot read the state of thread %s: %r", self._run["thread_id"], error)
            return None

    @property
    def _user(self) -> Any:
        return self._owner.user if self._run["owner"] else None

    def _config(self) -> RunnableConfig:
        run, asked, user = self._run, self._kwargs["config"], self._user
        names = {name: run[name] for name in ("thread_id", "run_id", "graph_id", "assistant_id")}
        identity = {
            "langgraph_auth_user": user,
            "langgraph_auth_user_id": user.identity if user else "",
            "langgraph_auth_permissions": loads(run["owner"])["permissions"] if user else [],
        }
        configurable = {"user_id": identity["langgraph_auth_user_id"]} | asked["configurable"]
        configurable |= self._kwargs.get("headers", {}) | names | identity
        metadata = asked.get("metadata", {}) | loads(run["metadata"]) | names | {"run_attempt": run["attempts"]}
        return cast(RunnableConfig, asked | {"configurable": configurable, "metadata": metadata})

    def _config_with_storage(self) -> RunnableConfig:
        config = self._config()
        config["configurable"][_compat.CHECKPOINTER_KEY] = self._server.saver(self._db)
        config["configurable"][_compat.RUNTIME_KEY] = Runtime(store=self._store)
        return config

    async def _stream(self, graph: Graph, progress: PriorProgress) -> None:
        kwargs, writer, config = self._kwargs, self._writer, self._config_with_storage()
        config["run_id"] = UUID(self._run["run_id"])
        config.setdefault("run_name", self._run["graph_id"])
        if not progress.checkpointed:
            config["configurable"] |= kwargs.get("checkpoint") or {}
        if kwargs.get("strict_resume"):
            config["configurable"][_compat.STRICT_RESUME_KEY] = True
        options = {name: kwargs.get(name) for name in ("interrupt_before", "interrupt_after", "durability")}
        options |= writer.graph_options | {"context": context_for(graph.context_schema, kwargs)}
        given = graph_input(kwargs, progress)
        if self._after_failure and given is not None and not (kwargs.get("command") or kwargs.get("checkpoint")):
            await keep_finished_tasks(graph, self._config_with_storage())
        if project := kwargs.get("langsmith_project"):
            with tracing_context(project_name=project):
                await _stream_into(graph, given, config, options, writer)
        else:
            await _stream_into(graph, given, config, options, writer)

    def _streamed_state(self, graph: Graph) -> ThreadState | None:
        """After a plain ending, the last values that streamed by are the state, and it need not be read back."""
        values = self._writer.values
        if self._writer.paused or not isinstance(values, dict) or isinstance(graph.stream_channels_asis, str):
            return None
        if not all(isinstance(graph.channels.get(name), _STORED_AS_SEEN) for name in values):
            return None
        return ThreadState("idle", dumps(values), {})


async def _stream_into(graph: Graph, given: Any, config: RunnableConfig, options: Json, writer: StreamWriter) -> None:
    if "events" not in writer.modes:
        async for chunk in graph.astream(given, config, **options):
            writer.take(cast(tuple[Any, ...], chunk))
        return
    async for event in graph.astream_events(given, config, version="v2", **options):
        if event["event"] == "on_chain_stream" and not event["parent_ids"]:
            writer.take(event["data"]["chunk"])
        elif "langsmith:hidden" not in event.get("tags", ()):
            writer.send("events", event)
