"""Reading a `langgraph_sdk.Auth`, which does not show its handlers. Only this uses its private names."""

from collections.abc import Awaitable, Callable
from typing import Any

from langgraph_sdk import Auth
from starlette.requests import Request

Handler = Callable[..., Awaitable[Any]]
Handlers = dict[tuple[str, str], Handler]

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


def authenticator(auth: Auth) -> Callable[..., Any] | None:
    """The function under `@auth.authenticate`."""
    return auth._authenticate_handler


def handlers(auth: Auth) -> Handlers:
    """The `@auth.on` handlers by resource and action, either of which may be `*`."""
    found = {key: each[-1] for key, each in auth._handlers.items() if each}
    return found | ({("*", "*"): auth._global_handlers[-1]} if auth._global_handlers else {})


def most_specific(among: Handlers, resource: str, action: str) -> Handler | None:
    """The one handler that decides an action."""
    keys = ((resource, action), (resource, "*"), ("*", action), ("*", "*"))
    return next((among[key] for key in keys if key in among), None)


def replace_handlers(auth: Auth, handler: Handler) -> None:
    """Have one handler decide everything."""
    auth._handlers.clear()
    auth._handler_cache.clear()
    auth._global_handlers[:] = [handler]
