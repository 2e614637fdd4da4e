"""The protocol routes. Each parses, asks the project's auth, calls the storage or the run lifecycle, and answers."""

from typing import Any

from towpath_server.http.router import ProtocolRoute
from towpath_server.project.config import Project
from towpath_server.routes import (
    agents,
    assistants,
    crons,
    meta,
    runs,
    stateless_runs,
    store,
    streams,
    thread_state,
    threads,
)


def routes_of(project: Project, custom: Any) -> list[ProtocolRoute]:
    """The routes that this project serves, with the pages that describe them."""
    modules = (assistants, threads, thread_state, runs, streams, crons, store, stateless_runs, agents, meta)
    routes = [route for module in modules for route in module.routes]
    routes += meta.documentation(routes, custom)
    routes[:] = [r for r in routes if r.path in ("/ok", "/ready") or not getattr(project.http, f"disable_{r.group}")]
    return routes
