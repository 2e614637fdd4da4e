"""Looks up a thread's metadata for the protocol policy, whose rules a filter alone cannot express.

`langgraph dev` fails concurrent deletes if an auth handler lets other tasks run. So on a host that is not ours, the
threads that a request may change are looked up before the host sees it, and the handler does not have to wait.
"""

import re
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

from towpath_api.background import detached
from towpath_api.host.local import LocalHost

Metadata = Mapping[str, Any]

TARGET = re.compile(r"/(threads|assistants)/(?:prune|([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}))")
LOOPBACK_ROOT = "/noauth"
MOST_THREADS = 1000

_known: ContextVar[dict[str, Metadata] | None] = ContextVar("towpath_known_threads", default=None)


async def metadata_on(host: LocalHost, thread_id: str) -> Metadata:
    """Empty if there is no such thread."""
    known = _known.get()
    known = {} if known is None else known
    if thread_id not in known:
        found = await detached(host.client.threads.search(ids=[thread_id], limit=1, select=["metadata"]))
        known[thread_id] = (found[0]["metadata"] if found else None) or {}
    return known[thread_id]


class PrefetchThreadMetadata:
    """ASGI middleware. Hosts wrap their protocol routes in a custom app's middleware too."""

    def __init__(self, app: ASGIApp, host: LocalHost) -> None:
        self._app = app
        self._host = host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        changes = scope.get("method", "GET") != "GET" and scope.get("root_path") != LOOPBACK_ROOT
        target = TARGET.search(scope["path"].lower()) if changes else None
        if target is None or (await detached(self._host.features())).transitions:
            await self._app(scope, receive, send)
            return
        known: dict[str, Metadata] = {}
        token = _known.set(known)
        try:
            if target[2] and target[1] == "threads":
                await metadata_on(self._host, target[2])
            elif target[2] and scope["method"] == "DELETE":  # an assistant can take its threads with it
                search = self._host.client.threads.search(
                    metadata={"assistant_id": target[2]}, limit=MOST_THREADS, select=["thread_id", "metadata"]
                )
                known.update({each["thread_id"]: each["metadata"] or {} for each in await detached(search)})
            await self._app(scope, receive, send)
        finally:
            _known.reset(token)
