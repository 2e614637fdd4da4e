"""Declaring a protocol route, and the call that its endpoint gets."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID

from starlette.requests import Request
from starlette.routing import Route

from towpath_server.auth.caller import Caller
from towpath_server.context import ServerContext
from towpath_server.encoding import Json
from towpath_server.storage.filters import Filter

Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[Any]])


@dataclass(slots=True)
class Call:
    """One request, with its caller. `path` holds its path parameters, with ids checked."""

    server: ServerContext
    caller: Caller
    request: Request
    path: dict[str, str]

    def header(self, name: str) -> str | None:
        return self.request.headers.get(name)

    async def allow(self, resource: str, action: str, value: Json) -> Filter:
        """Ask the project's auth handler, which may change `value`."""
        return await self.server.authorizer.allow(self.caller, resource, action, value)

    async def allow_thread(self, action: str, **more: Any) -> Filter:
        """`allow`, for the thread in the path."""
        return await self.allow("threads", action, {"thread_id": UUID(self.path["thread_id"]), **more})


class ProtocolRoute(Route):
    """`ProtocolApp` calls its endpoint with a `Call`, and with `body` and `query` if it has such parameters.

    A `public` route needs no sign-in. A `long_lived` one counts against the limit on open streams.
    """

    def __init__(
        self, method: str, path: str, endpoint: Callable[..., Any], group: str, *, public: bool, long_lived: bool
    ) -> None:
        super().__init__(path, endpoint)
        self.method = method
        self.methods = {method}  # Starlette would add HEAD, which must not join or cancel a run.
        self.group = group
        self.public = public
        self.long_lived = long_lived
        annotations = inspect.get_annotations(endpoint)
        self.body: Any = annotations.get("body")
        self.query: Any = annotations.get("query")


class Routes(list[ProtocolRoute]):
    """The routes of one group, which `http.disable_<group>` turns off."""

    def __init__(self, group: str) -> None:
        self._group = group

    def add(
        self, method: str, path: str, *, public: bool = False, long_lived: bool = False
    ) -> Callable[[Endpoint], Endpoint]:
        """Declare a route."""

        def declare(endpoint: Endpoint) -> Endpoint:
            self.append(ProtocolRoute(method, path, endpoint, self._group, public=public, long_lived=long_lived))
            return endpoint

        return declare
