"""How the server and the API call a project's `langgraph_sdk.Auth`."""

from collections.abc import Callable
from typing import Any

from starlette.requests import Request

from towpath_common._compat import Handler, Handlers, authenticator, handlers, replace_handlers

__all__ = ["ARGUMENTS", "Handler", "Handlers", "authenticator", "handlers", "most_specific", "replace_handlers"]

ARGUMENTS: dict[str, Callable[[Request], Any]] = {
    "request": lambda request: request,
    "scope": lambda request: request.scope,
    "path": lambda request: request.scope["path"],
    "method": lambda request: request.scope.get("method", "GET"),
    "path_params": lambda request: request.path_params,
    "query_params": lambda request: dict(request.query_params),
    "headers": lambda request: dict(request.scope["headers"]),
    "authorization": lambda request: request.headers.get("authorization"),
}
"""What an authenticate function can ask for, by the name of its parameter."""


def most_specific(among: Handlers, resource: str, action: str) -> Handler | None:
    """The one handler that decides an action."""
    keys = ((resource, action), (resource, "*"), ("*", action), ("*", "*"))
    return next((among[key] for key in keys if key in among), None)
