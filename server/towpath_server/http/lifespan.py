"""Starting and stopping the project's own app, by the ASGI lifespan protocol."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from typing import Any

from starlette.types import ASGIApp, Message

from towpath_server.auth.caller import TRUSTED, current_caller
from towpath_server.errors import StartupError

logger = logging.getLogger(__name__)
STOP_SECONDS = 5


@contextlib.asynccontextmanager
async def lifespan(app: ASGIApp, state: dict[str, Any]) -> AsyncIterator[None]:
    """Tasks that the lifespan starts inherit its context, so their loopback clients are trusted."""
    inbox: asyncio.Queue[Message] = asyncio.Queue()
    outbox: asyncio.Queue[Message] = asyncio.Queue()

    async def live() -> None:
        current_caller.set(TRUSTED)
        try:
            await app({"type": "lifespan", "asgi": {"version": "3.0"}, "state": state}, inbox.get, outbox.put)
        except Exception as error:
            logger.debug("The app's lifespan ended with an error", exc_info=error)
        finally:
            outbox.put_nowait({"type": "ended"})

    task = asyncio.create_task(live())
    inbox.put_nowait({"type": "lifespan.startup"})
    if (answer := await outbox.get())["type"] == "lifespan.startup.failed":
        cause = answer.get("message", "").strip().rpartition("\n")[2]
        raise StartupError(f"The app named by http.app failed to start: {cause}")
    try:
        yield
    finally:
        inbox.put_nowait({"type": "lifespan.shutdown"})
        await asyncio.wait([task], timeout=STOP_SECONDS)
        task.cancel()
        if not outbox.empty() and (answer := outbox.get_nowait())["type"] == "lifespan.shutdown.failed":
            logger.error("The app failed to stop: %s", answer.get("message"))
