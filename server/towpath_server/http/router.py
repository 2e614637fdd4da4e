"""A protocol route: its declaration, the call that it gets, and the reply that it gives."""

import inspect
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import UUID

from starlette.datastructures import Headers
from starlette.types import Scope

from towpath_server.auth.caller import Caller
from towpath_server.context import ServerContext
from towpath_server.encoding import Json, dumps
from towpath_server.storage.filters import Filter

Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[Any]])
JSON = "application/json"
EVENTS = "text/event-stream"


@dataclass(slots=True)
class Call:
    """One request. `path` holds its path parameters, with ids checked."""

    server: ServerContext
    caller: Caller
    scope: Scope
    path: dict[str, str]

    def header(self, name: str) -> str | None:
        return Headers(scope=self.scope).get(name)

    async def allow(self, resource: str, action: str, value: Json) -> Filter:
        """Ask the project's auth handler, which may change `value`."""
        return await self.server.authorizer.allow(self.caller, resource, action, value)

    async def allow_thread(self, action: str, **more: Any) -> Filter:
        """`allow`, for the thread in the path."""
        return await self.allow("threads", action, {"thread_id": UUID(self.path["thread_id"]), **more})


class Last(bytes):
    """A generator's final chunk. It goes out in one packet with the end of the response."""


@dataclass(slots=True)
class Reply:
    """An answer that is more than a JSON value. A generator is sent as it comes, and closed if the client leaves."""

    body: bytes | AsyncGenerator[bytes, None] = b""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    media_type: str = JSON
    on_disconnect: Callable[[], Awaitable[object]] | None = None


def json_reply(value: Any, headers: Mapping[str, str], status: int = 200) -> Reply:
    """A JSON value with headers."""
    return Reply(dumps(value), status, headers)


def no_content() -> Reply:
    return Reply(status=204)


@dataclass(frozen=True)
class Route:
    """An endpoint takes a `Call`, and parameters named `body` and `query` if it has those, typed by their shapes."""

    method: str
    path: str
    endpoint: Callable[..., Awaitable[Any]]
    group: str
    public: bool
    """Needs no sign-in."""
    holds: bool
    """Keeps its connection open, and so counts against the limit on streams."""
    body: Any
    query: Any
    pattern: re.Pattern[str]


class Routes(list[Route]):
    """The routes of one group, which `http.disable_<group>` turns off."""

    def __init__(self, group: str) -> None:
        self._group = group

    def add(
        self, method: str, path: str, *, public: bool = False, holds: bool = False
    ) -> Callable[[Endpoint], Endpoint]:
        """Declare a route."""

        def declare(endpoint: Endpoint) -> Endpoint:
            shapes = inspect.get_annotations(endpoint)
            pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path))
            self.append(
                Route(
                    method, path, endpoint, self._group, public, holds, shapes.get("body"), shapes.get("query"), pattern
                )
            )
            return endpoint

        return declare
