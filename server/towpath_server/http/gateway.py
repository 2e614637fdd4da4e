"""The outermost ASGI app. It checks every request, and passes it to a protocol route or the project's own app."""

import asyncio
import ipaddress
import re
from typing import Any
from urllib.parse import urlsplit

from fastapi.routing import iter_route_contexts
from starlette.authentication import AuthCredentials
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from towpath_common.public_url import ServedAt
from towpath_server.auth.caller import TRUSTED, current_caller
from towpath_server.context import ServerContext
from towpath_server.db import deleting
from towpath_server.errors import Forbidden
from towpath_server.http.app import CALLER, MATCH, ProtocolApp, refusal

_RUNNER_PATHS = ("/ok", "/ready", "/metrics")
_DOCUMENTATION_PATHS = ("/docs", "/openapi.json")
_DEPRECATED = "threads.stream() is not supported. Use runs.stream(), runs.join_stream() or threads.join_stream()."


class Gateway:
    """The ASGI app that the server listens with. `inside` is the same, for the loopback client."""

    def __init__(self, server: ServerContext, protocol: ProtocolApp, custom: Any | None) -> None:
        self._server = server
        self._protocol = protocol
        self._custom = custom
        self._own = _routes_of(custom)
        self.state: dict[str, Any] = {}
        """What the custom app's lifespan yields."""
        self._wrapped: ASGIApp = protocol
        for middleware, args, kwargs in reversed(getattr(custom, "user_middleware", ())):
            self._wrapped = middleware(self._wrapped, *args, **kwargs)
        self._outside: ASGIApp = self.inside
        if cors := server.project.http.cors:
            self._outside = CORSMiddleware(
                self.inside, **{name: getattr(cors, name) for name in type(cors).model_fields}
            )
        if url := server.settings.public_url:
            self._outside = ServedAt(self._outside, url)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if self._server.settings.local_only and (header := self._foreign_header(scope)):
                foreign = Forbidden(f"This server is local: it refuses a foreign {header} header.")
                await refusal(foreign)(scope, receive, send)
            elif self._server.settings.runner_only and scope["path"] not in _RUNNER_PATHS:
                await refusal(Forbidden("This is a runner. Call an API replica."))(scope, receive, send)
            else:
                await self._outside(scope, receive, send)
        except asyncio.CancelledError:
            if not self._server.closing:
                raise

    async def inside(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Route a request. The custom app's middleware also sees protocol requests from outside."""
        token = deleting.set(deleting.get() or _deletes(scope))
        try:
            await self._route(scope, receive, send)
        finally:
            deleting.reset(token)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["state"] = self.state.copy()
        scope["app"] = self._custom
        match = self._protocol.match(scope)
        if match and (CALLER in scope or not self._is_custom_route(scope["method"], scope["path"])):
            scope[MATCH] = match
            await (self._protocol if CALLER in scope else self._wrapped)(scope, receive, send)
        elif scope["type"] == "websocket" and (self._custom is None or scope["path"].startswith("/threads/")):
            await refusal(Forbidden(_DEPRECATED))(scope, receive, send)
        elif self._custom is not None:
            await self._to_custom_app(self._custom, scope, receive, send)
        else:
            await self._protocol.unmatched(scope)(scope, receive, send)

    def _is_custom_route(self, method: str, path: str) -> bool:
        return any(method in methods and pattern.match(path) for methods, pattern in self._own.get(_top(path), ()))

    async def _to_custom_app(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        if self._server.project.http.enable_custom_route_auth:
            try:
                caller = scope.get(CALLER) or await self._server.authorizer.identify(Request({**scope, "type": "http"}))
                self._server.authorizer.require_identity(caller)
            except Exception as error:
                await refusal(error)(scope, receive, send)
                return
            if caller.user:
                scope["user"], scope["auth"] = caller.user, AuthCredentials(caller.user.permissions)
        current_caller.set(TRUSTED)
        await app(scope, receive, send)

    def _foreign_header(self, scope: Scope) -> str | None:
        """A page elsewhere can make a browser call a local port, directly or by rebinding its own name."""
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not _is_local(host):
            return "Host"
        cors = self._server.project.http.cors
        if origin is None or origin in (f"http://{host}", f"https://{host}") or (cors and origin in cors.allow_origins):
            return None
        return "Origin"


def _routes_of(app: Any) -> dict[str, list[tuple[set[str], re.Pattern[str]]]]:
    """The app's routes by their first segment. They go before the protocol's, unless that segment is a parameter."""
    found: dict[str, list[tuple[set[str], re.Pattern[str]]]] = {}
    for route in iter_route_contexts(getattr(app, "routes", ())):
        if route.path and route.methods and route.path not in _DOCUMENTATION_PATHS:
            found.setdefault(_top(route.path), []).append((route.methods, compile_path(route.path)[0]))
    return found


def _deletes(scope: Scope) -> bool:
    """An HTML form cannot send DELETE, so the path counts too."""
    return scope.get("method") == "DELETE" or scope["path"].endswith(("/delete", "/prune"))


def _top(path: str) -> str:
    return path[1:].partition("/")[0]


def _is_local(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return "@" not in host and (name == "localhost" or ipaddress.ip_address(name).is_loopback)
    except ValueError:
        return False
