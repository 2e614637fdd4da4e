"""Builds a server's parts from a project, and closes them in the opposite order."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from functools import partial
from typing import TYPE_CHECKING

from langgraph.store.base import ensure_embeddings

from towpath_common.library_check import IncompatibleLibrary
from towpath_common.url_policy import UrlPolicy
from towpath_server import _compat
from towpath_server.auth.authorizer import Authorizer
from towpath_server.backends.embedded import data_dir
from towpath_server.backends.select import open_backend
from towpath_server.context import ServerContext
from towpath_server.errors import StartupError, Unavailable
from towpath_server.events.signals import Signals
from towpath_server.events.streams import publish_run_end
from towpath_server.execution.runner import Runner
from towpath_server.http.app import ProtocolApp
from towpath_server.http.gateway import Gateway
from towpath_server.http.lifespan import lifespan
from towpath_server.http.loopback import Loopback
from towpath_server.maintenance.timers import Timers
from towpath_server.project.config import Project
from towpath_server.project.graphs import Graphs
from towpath_server.project.loading import load_object
from towpath_server.routes import routes_of
from towpath_server.settings import ServerSettings
from towpath_server.storage import assistants
from towpath_server.storage.serde import Serde

if TYPE_CHECKING:
    from towpath_server.storage.semantic import SemanticIndex

logger = logging.getLogger(__name__)
_SHARED_FOLDER = (
    "The data folder %s was last used by %s. Its threads, unfinished runs and crons now go to this project's graphs. "
    "Give each project its own --data-dir."
)


@contextlib.asynccontextmanager
async def build_server(settings: ServerSettings, project: Project) -> AsyncIterator[tuple[ServerContext, Gateway]]:
    """Open the storage, bind the loopback client, start the project's app, and only then execute runs."""
    if unsupported := list(project.unsupported()):
        logger.warning("%s: not supported, and ignored: %s", project.path.name, ", ".join(unsupported))
    if unknown := sorted(set(settings.graphs) - set(project.graphs)):
        raise StartupError(f"{project.path.name} has no graph {unknown[0]!r}. It has: {', '.join(project.graphs)}.")
    signals, loopback = Signals(), Loopback()
    serde = Serde(project.checkpointer.serde.allowed_msgpack_modules)
    try:
        _compat.check()
        _compat.enforce_strict_msgpack(serde.declare)
        _compat.route_loopback(loopback)
    except IncompatibleLibrary as error:
        raise StartupError(str(error)) from error
    async with contextlib.AsyncExitStack() as stack:
        backend = await stack.enter_async_context(open_backend(settings, signals))
        stack.enter_context(backend.crash_reports.recording())
        if backend.single_process and (other := data_dir.note_project(settings.data_dir, project.path)):
            logger.warning(_SHARED_FOLDER, settings.data_dir, other)
        # Off the loop, so that a module may call `asyncio.run` as it is imported.
        authorizer, graphs, index = await asyncio.to_thread(
            lambda: (Authorizer(project), Graphs(project), _index(project))
        )
        custom = project.http.app and await asyncio.to_thread(load_object, project, project.http.app, "http.app")
        server = ServerContext(
            settings=settings,
            project=project,
            graphs=graphs,
            authorizer=authorizer,
            db=backend.db,
            signals=signals,
            streams=backend.streams,
            lifecycle=backend.lifecycle,
            serde=serde,
            index=index,
            url_policy=UrlPolicy(settings.webhook_allow_hosts),
            serves=backend.serves,
            processes=backend.processes,
            single_process=backend.single_process,
        )
        signals.on_commit += [server.metrics.count, partial(publish_run_end, server.streams)]
        gateway = Gateway(server, ProtocolApp(server, routes_of(project, custom or None)), custom or None)
        loopback.bind(gateway.inside)
        try:
            descriptions = {name: entry.description for name, entry in project.graphs.items()}
            await server.db.write(assistants.register, descriptions, server.db.now())
            if custom:
                await stack.enter_async_context(lifespan(custom, gateway.state))
            runner = Runner(server, backend.crash_reports) if settings.runner else None
            await stack.enter_async_context(backend.running(server, runner))
        except Unavailable as error:
            raise StartupError(str(error)) from error
        stack.callback(asyncio.create_task(Timers(server).run()).cancel)
        yield server, gateway


def _index(project: Project) -> "SemanticIndex | None":
    if (index := project.store.index) is None:
        return None
    from towpath_server.storage.semantic import SemanticIndex

    embed = load_object(project, index.embed, "store.index.embed") if ".py:" in index.embed else index.embed
    try:
        return SemanticIndex(ensure_embeddings(embed), index.fields or ["$"])
    except Exception as error:
        raise StartupError(f"Cannot load store.index.embed: {error}") from error
