"""Every use of another library's private names. A test fails when one of them moves."""

import os
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

import httpx
from langchain.agents import factory
from langgraph._internal import _constants, _serde
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from langgraph.pregel._utils import is_xxh3_128_hexdigest
from langgraph_sdk import Auth
from langgraph_sdk._async import client as sdk_client
from langgraph_sdk.runtime import _ExecutionRuntime, _ReadRuntime

CHECKPOINTER_KEY: str = _constants.CONFIG_KEY_CHECKPOINTER
RUNTIME_KEY: str = _constants.CONFIG_KEY_RUNTIME
STRICT_RESUME_KEY: str = _constants.CONFIG_KEY_STRICT_RESUME
NULL_TASK: str = _constants.NULL_TASK_ID
INTERRUPT: str = _constants.INTERRUPT
RESUME: str = _constants.RESUME

DeltaSnapshot: type[Any] = _DeltaSnapshot
ExecutionRuntime: type[Any] = _ExecutionRuntime
ReadRuntime: type[Any] = _ReadRuntime
is_interrupt_id: Callable[[str], bool] = is_xxh3_128_hexdigest

Handler = Callable[..., Awaitable[Any]]


def enforce_strict_msgpack() -> None:
    """Make graphs that are compiled from now on list the classes that their checkpoints may hold."""
    os.environ["LANGGRAPH_STRICT_MSGPACK"] = "true"
    vars(_serde)["STRICT_MSGPACK_ENABLED"] = True


def route_loopback(transport: httpx.AsyncBaseTransport) -> None:
    """Send every `get_client()` with no URL through `transport`, whenever it is called."""
    os.environ["__LANGGRAPH_DEFER_LOOPBACK_TRANSPORT"] = "true"
    vars(sdk_client).update(get_asgi_transport=lambda: lambda **_: transport, _registered_transports=deque(maxlen=0))


def trace_hooks_with(traceable: Callable[..., Any]) -> None:
    """Have agents that are built from now on wrap their middleware's hooks in this, and not in LangSmith's own."""
    vars(factory)["traceable"] = traceable


def authenticator(auth: Auth) -> Handler | None:
    """The function under `@auth.authenticate`."""
    return auth._authenticate_handler


def handler_for(auth: Auth, resource: str, action: str) -> Handler | None:
    """The most specific `@auth.on` handler."""
    for key in ((resource, action), (resource, "*"), ("*", action)):
        if handlers := auth._handlers.get(key):
            return handlers[-1]
    return auth._global_handlers[-1] if auth._global_handlers else None
