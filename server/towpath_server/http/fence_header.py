"""`Towpath-Fence: THREAD/HOLDER`: the project's app writes only while that thread's metadata names it as the holder."""

import dataclasses
from functools import partial

from orjson import loads
from starlette.requests import Request

from towpath_server.auth.caller import Caller
from towpath_server.context import ServerContext
from towpath_server.db import Tx
from towpath_server.db.fenced import FencedDatabase
from towpath_server.errors import Unavailable


def fenced(server: ServerContext, caller: Caller, request: Request) -> ServerContext:
    """The server context for one request. If a trusted caller sent the header, its database checks each write."""
    if not caller.trusted or (header := request.headers.get("towpath-fence")) is None:
        return server
    thread_id, _, holder = header.partition("/")
    fence = partial(_require_holder, thread_id, holder)
    return dataclasses.replace(server, db=FencedDatabase(server.db, server.loop, fence))


def _require_holder(thread_id: str, holder: str, tx: Tx) -> None:
    lease = tx.one(f"SELECT metadata FROM threads WHERE thread_id = ? {tx.for_share}", thread_id)
    if lease is None or loads(lease["metadata"]).get("towpath_claim") != holder:
        raise Unavailable("This replica was held up, and another has taken its place. Try again.")
