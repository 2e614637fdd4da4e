"""The ASGI app of the protocol routes: find the route, sign in, read, call, answer."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncGenerator, Iterable

from langgraph_sdk import Auth
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from towpath_server import errors
from towpath_server.auth.caller import NOBODY, Caller
from towpath_server.context import ServerContext
from towpath_server.encoding import dumps
from towpath_server.http.fence_header import fenced
from towpath_server.http.parsing import parse_body, parse_path, parse_query, read_body
from towpath_server.http.router import EVENTS, Call, Last, Reply, Route, json_reply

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

    def __init__(self, server: ServerContext, routes: Iterable[Route]) -> None:
        self._server = server
        self._open = 0
        self._routes: dict[tuple[str, int], list[Route]] = {}
        for route in sorted(routes, key=lambda route: route.path.count("{")):
            self._routes.setdefault(_route_key(route.path), []).append(route)

    def match(self, method: str, path: str) -> tuple[Route, dict[str, str]] | None:
        """The route and its path parameters. A fixed segment wins over a parameter."""
        for route in self._routes.get(_route_key(path), ()):
            if route.method == method and (found := route.pattern.fullmatch(path)):
                return route, found.groupdict()
        return None

    def methods(self, path: str) -> list[str]:
        """The methods that a path has routes for."""
        return sorted(
            {route.method for route in self._routes.get(_route_key(path), ()) if route.pattern.fullmatch(path)}
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route, scope["path_params"] = scope[MATCH]
        holds = route.holds and CALLER not in scope
        scope[OPEN_STREAMS] = self._open
        self._open += holds
        try:
            try:
                reply = await self._answer(
                    route, scope, receive, crowded=holds and self._open > self._server.settings.max_streams
                )
            except ClientDisconnect:
                return
            except Exception as error:
                reply = refusal(error)
            await self.send(reply, receive, send)
        finally:
            self._open -= holds

    async def send(self, reply: Reply, receive: Receive, send: Send) -> None:
        """Write a reply."""
        headers = [(name.lower().encode(), value.encode("latin-1")) for name, value in reply.headers.items()]
        if reply.status != 204:
            headers.append((b"content-type", reply.media_type.encode()))
            if isinstance(reply.body, bytes):
                headers.append((b"content-length", b"%d" % len(reply.body)))
        if reply.media_type == EVENTS:
            headers += [(b"cache-control", b"no-store"), (b"x-accel-buffering", b"no")]
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        if isinstance(reply.body, bytes):
            await send({"type": "http.response.body", "body": reply.body})
        elif not await _stream(reply.body, receive, send) and reply.on_disconnect and not self._server.closing:
            await reply.on_disconnect()

    async def _answer(self, route: Route, scope: Scope, receive: Receive, *, crowded: bool) -> Reply:
        server, settings = self._server, self._server.settings
        caller: Caller | None = scope.get(CALLER)
        limit = settings.max_body_bytes if caller is None else None
        content: bytes | None = None

        async def body() -> bytes:
            nonlocal content
            content = await read_body(scope, receive, limit) if content is None else content
            return content

        async def replay() -> dict[str, object]:
            return {"type": "http.request", "body": await body()}

        if route.public:
            caller = caller or NOBODY
        else:
            caller = caller or await server.authorizer.identify(Request(scope, replay))
            server.authorizer.require_identity(caller)
        if crowded:
            raise errors.TooMany(f"{settings.max_streams} streams and waits are open already (TOWPATH_MAX_STREAMS).")
        call, shaped = Call(fenced(server, caller, scope), caller, scope, parse_path(scope["path_params"])), {}
        if route.query:
            shaped["query"] = parse_query(scope, route.query)
        if route.body:
            shaped["body"] = parse_body(await body(), route.body, settings.max_json_depth)
        answer = await route.endpoint(call, **shaped)
        return answer if isinstance(answer, Reply) else Reply(dumps(answer))


def refusal(error: Exception) -> Reply:
    """An error as the SDK expects it."""
    if isinstance(error, HTTPException | Auth.exceptions.HTTPException):
        return json_reply({"detail": error.detail}, error.headers or {}, error.status_code)
    if status := _STATUSES.get(type(error)):
        return json_reply({"detail": str(error)}, {"retry-after": "2"} if status in (429, 503) else {}, status)
    logger.error("A request failed", exc_info=error)
    return json_reply({"detail": "Internal server error. The server's log has the cause."}, {}, 500)


def _route_key(path: str) -> tuple[str, int]:
    return path[1:].partition("/")[0], path.count("/")


async def _stream(chunks: AsyncGenerator[bytes, None], receive: Receive, send: Send) -> bool:
    """Send chunks until they end, or with False until the client leaves."""
    sender = asyncio.current_task()
    left, last = False, Last()

    async def notice_leaving() -> None:
        nonlocal left
        while (await receive())["type"] != "http.disconnect":
            pass
        left = True
        if sender:
            sender.cancel()

    watcher = asyncio.create_task(notice_leaving())
    try:
        async with contextlib.aclosing(chunks):
            async for chunk in chunks:
                if isinstance(chunk, Last):
                    last = chunk
                    break
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except asyncio.CancelledError:
        if not left or (sender and sender.uncancel()):
            raise
        return False
    finally:
        watcher.cancel()
    await send({"type": "http.response.body", "body": bytes(last)})
    return True
