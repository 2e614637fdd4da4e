"""The responses of protocol routes."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any

from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from towpath_server.encoding import dumps

JSON = "application/json"
EVENT_STREAM_HEADERS = {"content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no"}


def json_response(value: Any, headers: Mapping[str, str] | None = None, status: int = 200) -> Response:
    """Any value as JSON."""
    return Response(dumps(value), status, headers, JSON)


def no_content() -> Response:
    return Response(status_code=204)


class LastChunk(bytes):
    """A generator's final chunk. It goes out in one packet with the end of the response."""


class ChunkedResponse(StreamingResponse):
    """Sends chunks as they come. If the client leaves first, it closes the generator and calls `on_disconnect`.

    Starlette's own neither closes the generator nor says that the client left.
    """

    media_type = JSON

    def __init__(
        self,
        chunks: AsyncGenerator[bytes, None],
        headers: Mapping[str, str] | None = None,
        on_disconnect: Callable[[], Awaitable[object]] | None = None,
    ) -> None:
        super().__init__(chunks, headers=headers)
        self._chunks = chunks
        self._on_disconnect = on_disconnect

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        if not await self._send_chunks(receive, send) and self._on_disconnect:
            await self._on_disconnect()

    async def _send_chunks(self, receive: Receive, send: Send) -> bool:
        """Say whether the client stayed to the end."""
        sender = asyncio.current_task()
        disconnected, last = False, LastChunk()

        async def cancel_on_disconnect() -> None:
            nonlocal disconnected
            await self.listen_for_disconnect(receive)
            disconnected = True
            if sender:
                sender.cancel()

        watcher = asyncio.create_task(cancel_on_disconnect())
        try:
            async with contextlib.aclosing(self._chunks):
                async for chunk in self._chunks:
                    if isinstance(chunk, LastChunk):
                        last = chunk
                        break
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except asyncio.CancelledError:
            if not disconnected or (sender and sender.uncancel()):
                raise
            return False
        finally:
            watcher.cancel()
        await send({"type": "http.response.body", "body": bytes(last)})
        return True
