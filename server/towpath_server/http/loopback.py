"""The transport of `get_client()` with no URL: it calls the app in process, as the current caller."""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator

import httpx
from starlette.types import ASGIApp, Message

from towpath_server.auth.caller import NOBODY, TRUSTED, Caller, current_caller
from towpath_server.db import deleting
from towpath_server.http.app import CALLER

logger = logging.getLogger(__name__)


class _Exchange(httpx.AsyncByteStream):
    """One request to the app, and its response as it is sent."""

    def __init__(self, body: bytes) -> None:
        self._body: bytes | None = body
        self._closed = asyncio.Event()
        self._taken = asyncio.Event()
        self.messages: asyncio.Queue[Message | None] = asyncio.Queue()

    async def receive(self) -> Message:
        if self._body is not None:
            body, self._body = self._body, None
            return {"type": "http.request", "body": body}
        await self._closed.wait()
        return {"type": "http.disconnect"}

    async def send(self, message: Message) -> None:
        if self._closed.is_set():
            return
        self.messages.put_nowait(message)
        if message.get("more_body"):
            self._taken.clear()
            await self._taken.wait()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while message := await self.messages.get():
            self._taken.set()
            yield message.get("body", b"")
            if not message.get("more_body"):
                return
        raise httpx.ReadError("The server stopped in the middle of its response.")

    async def aclose(self) -> None:
        self._closed.set()
        self._taken.set()


class Loopback(httpx.AsyncBaseTransport):
    """Shared by every loopback client. It exists before the app does, because graphs make clients at import."""

    def __init__(self) -> None:
        self._bound: tuple[ASGIApp, asyncio.AbstractEventLoop] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def bind(self, app: ASGIApp) -> None:
        """Begin to serve, on the running loop."""
        self._bound = (app, asyncio.get_running_loop())

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self._bound is None:
            raise httpx.ConnectError("The server has not started yet.")
        app, loop = self._bound
        body = await request.aread()
        if asyncio.get_running_loop() is loop:
            return await self._call(app, request, body, current_caller.get(TRUSTED))

        async def whole(caller: Caller) -> httpx.Response:
            response = await self._call(app, request, body, caller)
            return httpx.Response(response.status_code, headers=response.headers, content=await response.aread())

        # A thread with a loop of its own. If it has lost its context it may be a run's, so it is not trusted.
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(whole(current_caller.get(NOBODY)), loop))

    async def _call(self, app: ASGIApp, request: httpx.Request, body: bytes, caller: Caller) -> httpx.Response:
        url, exchange = request.url, _Exchange(body)
        scope = {
            "type": "http",
            "asgi": {"version": "3.0"},
            "http_version": "1.1",
            "method": request.method,
            "scheme": "http",
            "path": url.path,
            "raw_path": url.raw_path.partition(b"?")[0],
            "root_path": "",
            "query_string": url.query,
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
            "server": ("api", 80),
            "client": None,
            CALLER: caller,
        }

        async def serve() -> None:
            try:
                await app(scope, exchange.receive, exchange.send)
            except Exception:
                logger.exception("A loopback request failed")
            finally:
                exchange.messages.put_nowait(None)

        # A fresh context, or a graph that a route opens would take the calling graph's config for its own.
        context = contextvars.Context()
        context.run(deleting.set, deleting.get())
        task = asyncio.create_task(serve(), context=context)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            start = await exchange.messages.get()
        except asyncio.CancelledError:
            await exchange.aclose()
            raise
        if start is None:
            raise httpx.ReadError("The server gave no response.")
        return httpx.Response(start["status"], headers=start.get("headers", ()), stream=exchange)
