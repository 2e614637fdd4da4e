"""The protocol routes. Each parses, asks the project's auth, calls the core and answers."""

from typing import Any

from towpath_server.http.router import Route
from towpath_server.project.config import Project
from towpath_server.routes import agent_protocol, assistants, crons, meta, runs, states, store, streams, threads


def routes_of(project: Project, custom: Any) -> list[Route]:
    """The routes that this project serves, with the pages that describe them."""
    modules = (assistants, threads, states, runs, streams, crons, store, agent_protocol, meta)
    routes = [route for module in modules for route in module.routes]
    routes += meta.documentation(routes, custom)
    routes[:] = [r for r in routes if r.path in ("/ok", "/ready") or not getattr(project.http, f"disable_{r.group}")]
    return routes
