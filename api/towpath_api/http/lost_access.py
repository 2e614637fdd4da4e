"""Ends a stream, a long poll or a transfer whose key is revoked, or whose session ends, while it is open."""

import asyncio
import json
from contextlib import suppress
from http import HTTPStatus

import httpx
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from towpath_api.auth.rechecks import Recheck, rechecks_of
from towpath_api.http.problems import problem_response

RECHECK_SECONDS = 2
LOST = "The key has been revoked, or the session has ended."
LAST_EVENT = f"event: error\ndata: {json.dumps({'error': 'Unauthorized', 'message': LOST})}\n\n".encode()


class EndOnLostAccess:
    """ASGI middleware. Hosts wrap their protocol routes in a custom app's middleware too.

    The route is not cancelled, since it may be storing a change. To it, the caller has hung up.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        exchange = _Exchange(scope, receive, send)
        timer = asyncio.get_running_loop().call_later(RECHECK_SECONDS, exchange.start_watching)
        try:
            await self._app(scope, receive, exchange.send)
        finally:
            timer.cancel()
            exchange.stop_watching()


class _Exchange:
    """One request and its response."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._rechecks = rechecks_of(scope)
        self._watcher: asyncio.Task[None] | None = None
        self._headers: Headers | None = None
        self._lost = self._complete = False

    async def send(self, message: Message) -> None:
        if self._lost and self._is_download:  # only a broken connection tells the caller that it is not whole
            raise ConnectionAbortedError(LOST)
        if self._lost:
            return
        if message["type"] == "http.response.start":
            self._headers = Headers(raw=list(message.get("headers", ())))
        else:
            self._complete = not message.get("more_body")
        await self._send(message)

    def start_watching(self) -> None:
        self._watcher = asyncio.create_task(self._watch())

    def stop_watching(self) -> None:
        if self._watcher and not self._lost:
            self._watcher.cancel()

    @property
    def _is_download(self) -> bool:
        return self._headers is not None and any(
            f"content-{name}" in self._headers for name in ("length", "disposition")
        )

    async def _watch(self) -> None:
        while await _still_true(self._rechecks):  # noqa: ASYNC110
            await asyncio.sleep(RECHECK_SECONDS)
        if self._complete:
            return
        self._lost = True
        if self._headers is None:
            refusal = problem_response(HTTPStatus.UNAUTHORIZED, LOST, {"WWW-Authenticate": "Bearer"})
            await refusal(self._scope, self._receive, self._send)
        elif not self._is_download:
            is_events = self._headers.get("content-type", "").startswith("text/event-stream")
            await self._send({"type": "http.response.body", "body": LAST_EVENT if is_events else b""})


async def _still_true(rechecks: list[Recheck]) -> bool:
    """While the store does not answer, nothing can be revoked either."""
    with suppress(httpx.HTTPError):
        return None not in [await recheck() for recheck in rechecks]
    return True
