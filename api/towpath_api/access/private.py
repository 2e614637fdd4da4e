"""Every use of the private names of `langgraph_sdk.Auth`, which has no public way to read its handlers."""

from collections.abc import Awaitable, Callable
from typing import Any

from langgraph_sdk import Auth

Handler = Callable[..., Awaitable[Any]]
Handlers = dict[tuple[str, str], Handler]


def authenticator(auth: Auth) -> Callable[..., Any] | None:
    return auth._authenticate_handler


def handlers(auth: Auth) -> Handlers:
    """By resource and action, either of which may be `*`."""
    found = {key: each[-1] for key, each in auth._handlers.items() if each}
    return found | ({("*", "*"): auth._global_handlers[-1]} if auth._global_handlers else {})


def replace_handlers(auth: Auth, handler: Handler) -> None:
    """Have one handler decide everything."""
    auth._handlers.clear()
    auth._handler_cache.clear()
    auth._global_handlers[:] = [handler]
