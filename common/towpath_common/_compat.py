"""Every use of another library's private names: `langgraph_sdk.Auth` has no public way to show its handlers."""

from collections.abc import Awaitable, Callable
from typing import Any

from langgraph_sdk import Auth

from towpath_common.library_check import IncompatibleLibrary, require

Handler = Callable[..., Awaitable[Any]]
Handlers = dict[tuple[str, str], Handler]


def authenticator(auth: Auth) -> Callable[..., Any] | None:
    """The function under `@auth.authenticate`."""
    return auth._authenticate_handler


def handlers(auth: Auth) -> Handlers:
    """The `@auth.on` handlers by resource and action, either of which may be `*`."""
    found = {key: each[-1] for key, each in auth._handlers.items() if each}
    return found | ({("*", "*"): auth._global_handlers[-1]} if auth._global_handlers else {})


def replace_handlers(auth: Auth, handler: Handler) -> None:
    """Have one handler decide everything."""
    auth._handlers.clear()
    auth._handler_cache.clear()
    auth._global_handlers[:] = [handler]


def check() -> None:
    """Raise `IncompatibleLibrary` unless every kind of handler is found. One that is missed would deny nothing."""

    async def handler(ctx: Any, value: Any) -> bool:
        return False

    require(auth := Auth(), "_authenticate_handler", "_handlers", "_global_handlers", "_handler_cache")
    auth.authenticate(handler)  # type: ignore[type-var]
    auth.on(handler)
    auth.on.threads(handler)
    auth.on.threads.read(handler)
    if authenticator(auth) is not handler or set(handlers(auth)) != {("*", "*"), ("threads", "*"), ("threads", "read")}:
        raise IncompatibleLibrary("langgraph_sdk.Auth keeps its handlers in another way")


check()
