"""The ASGI app of the protocol routes: find the route, sign in, read, call, answer."""

import logging
from collections.abc import Iterable

from langgraph_sdk import Auth
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Match
from starlette.types import Message, Receive, Scope, Send

from towpath_server import errors
from towpath_server.auth.caller import NOBODY, Caller
from towpath_server.context import ServerContext
from towpath_server.http.fence_header import fenced
from towpath_server.http.parsing import limit_body, parse_body, parse_path, parse_query
from towpath_server.http.responses import json_response
from towpath_server.http.router import Call, ProtocolRoute

logger = logging.getLogger(__name__)

CALLER = "towpath.caller"
"""A scope key that only the loopback transport sets. Nothing that arrives over a socket can."""
MATCH = "towpath.match"
OPEN_STREAMS = "towpath.open_streams"

_STATUSES: dict[type[Exception], int] = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.TooMany: 429,
    errors.Unavailable: 503,
}


class ProtocolApp:
    """Serves a request whose scope holds a `MATCH`."""

    def __init__(self, server: ServerContext, routes: Iterable[ProtocolRoute]) -> None:
        self._server = server
        self._open_streams = 0
        # Every request to the project's own app is tried here first, so only routes that could match are tried.
        self._routes: dict[tuple[str, int], list[ProtocolRoute]] = {}
        for route in sorted(routes, key=lambda route: len(route.param_convertors)):
            self._routes.setdefault(_route_key(route.path), []).append(route)

    def match(self, scope: Scope) -> tuple[ProtocolRoute, dict[str, str]] | None:
        """The route and its path parameters. A fixed segment wins over a parameter."""
        for route in self._routes.get(_route_key(scope["path"]), ()):
            match, found = route.matches(scope)
            if match is Match.FULL:
                return route, found["path_params"]
        return None

    def unmatched(self, scope: Scope) -> Response:
        """405 if the path has routes for other methods, or else 404."""
        routes = self._routes.get(_route_key(scope["path"]), ())
        if methods := sorted({route.method for route in routes if route.matches(scope)[0] is Match.PARTIAL}):
            return json_response({"detail": "Method Not Allowed"}, {"allow": ", ".join(methods)}, 405)
        return json_response({"detail": "Not Found"}, status=404)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route, scope["path_params"] = scope[MATCH]
        counted = route.long_lived and CALLER not in scope
        scope[OPEN_STREAMS] = self._open_streams
        self._open_streams += counted
        over_limit = counted and self._open_streams > self._server.settings.max_streams
        try:
            try:
                response = await self._respond(route, scope, receive, over_limit=over_limit)
            except ClientDisconnect:
                return
            except Exception as error:
                response = refusal(error)
            await response(scope, receive, send)
        finally:
            self._open_streams -= counted

    async def _respond(self, route: ProtocolRoute, scope: Scope, receive: Receive, *, over_limit: bool) -> Response:
        server, settings = self._server, self._server.settings
        caller: Caller | None = scope.get(CALLER)
        request = Request(scope, receive if caller else limit_body(scope, receive, settings.max_body_bytes))

        async def replay() -> Message:
            """The project's auth may read the body in any way, and the route still needs it."""
            return {"type": "http.request", "body": await request.body()}

        if route.public:
            caller = caller or NOBODY
        else:
            caller = caller or await server.authorizer.identify(Request(scope, replay))
            server.authorizer.require_identity(caller)
        if over_limit:
            raise errors.TooMany(f"{settings.max_streams} streams and waits are open already (TOWPATH_MAX_STREAMS).")
        call, parsed = Call(fenced(server, caller, request), caller, request, parse_path(request.path_params)), {}
        if route.query:
            parsed["query"] = parse_query(request.query_params, route.query)
        if route.body:
            parsed["body"] = parse_body(await request.body(), route.body, settings.max_json_depth)
        answer = await route.endpoint(call, **parsed)
        return answer if isinstance(answer, Response) else json_response(answer)


def refusal(error: Exception) -> Response:
    """An error as the SDK expects it."""
    if isinstance(error, HTTPException | Auth.exceptions.HTTPException):
        return json_response({"detail": error.detail}, error.headers, error.status_code)
    if status := _STATUSES.get(type(error)):
        return json_response({"detail": str(error)}, {"retry-after": "2"} if status in (429, 503) else {}, status)
    logger.error("A request failed", exc_info=error)
    return json_response({"detail": "Internal server error. The server's log has the cause."}, status=500)


def _route_key(path: str) -> tuple[str, int]:
    return path[1:].partition("/")[0], path.count("/")
