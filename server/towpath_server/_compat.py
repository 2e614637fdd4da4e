"""Every use of another library's private names.

A name that is imported fails loudly when it moves. One that is replaced would just stop having an effect, so those are
checked at start. `pyproject.toml` holds these libraries to the tested versions.
"""

import contextlib
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, get_type_hints

import httpx
from langgraph._internal import _constants, _serde
from langgraph.checkpoint.base import id as checkpoint_clock
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from langgraph.func import _TaskFunction
from langgraph.pregel import _checkpoint
from langgraph.pregel._utils import is_xxh3_128_hexdigest
from langgraph_sdk._async import client as sdk_client
from langgraph_sdk.runtime import _ExecutionRuntime, _ReadRuntime

from towpath_common.library_check import IncompatibleLibrary, require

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
thread_frames = sys._current_frames
_checkpoint_clock_lock = threading.Lock()


def check() -> None:
    """Raise `IncompatibleLibrary` unless each name that this module replaces is there to be replaced."""
    require(_serde, "STRICT_MSGPACK_ENABLED", "build_serde_allowlist")
    require(sdk_client, "get_asgi_transport", "_registered_transports")
    require(checkpoint_clock, "_last_v6_timestamp")
    require(_checkpoint, "uuid6")


def enforce_strict_msgpack(declare: Callable[[Iterable[tuple[str, ...]]], None]) -> None:
    """From now on, tell `declare` the classes in each graph's schemas and in each `@task`'s return type.

    LangGraph lists no task's, and loses a graph's own list when the graph is copied, as by `with_config`.
    """
    os.environ["LANGGRAPH_STRICT_MSGPACK"] = "true"
    list_classes, make_task = _serde.build_serde_allowlist, _TaskFunction.__init__

    def listing(**schemas: Any) -> set[tuple[str, ...]]:
        declare(classes := list_classes(**schemas))
        return classes

    def making(task: Any, func: Any, **options: Any) -> None:
        make_task(task, func, **options)
        with contextlib.suppress(NameError, TypeError):  # hints that cannot be resolved
            listing(schemas=[get_type_hints(func).get("return")])

    vars(_serde).update(STRICT_MSGPACK_ENABLED=True, build_serde_allowlist=listing)
    _TaskFunction.__init__ = making  # type: ignore[method-assign, assignment]


def route_loopback(transport: httpx.AsyncBaseTransport) -> None:
    """Send every `get_client()` with no URL through `transport`, whenever it is called."""
    os.environ["__LANGGRAPH_DEFER_LOOPBACK_TRANSPORT"] = "true"
    vars(sdk_client).update(get_asgi_transport=lambda: lambda **_: transport, _registered_transports=deque(maxlen=0))
    if sdk_client.get_client(api_key=None).http.client._transport is not transport:
        raise IncompatibleLibrary("langgraph_sdk.get_client() would not call this server in process")


def advance_checkpoint_clock(ticks: int) -> None:
    """LangGraph gives each checkpoint id a later time than the last one that it made. Make that at least `ticks`."""
    with _checkpoint_clock_lock:
        vars(checkpoint_clock)["_last_v6_timestamp"] = max(checkpoint_clock._last_v6_timestamp or 0, ticks)
        vars(_checkpoint)["uuid6"] = _locked_uuid6


def _locked_uuid6(**options: Any) -> Any:
    """With no lock, a sync graph on another thread could undo an advance."""
    with _checkpoint_clock_lock:
        return checkpoint_clock.uuid6(**options)
