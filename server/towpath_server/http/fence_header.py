"""`Towpath-Fence: THREAD/HOLDER`: the project's app writes only while that thread's metadata names it as the holder."""

import dataclasses
from functools import partial

from orjson import loads
from starlette.types import Scope

from towpath_server.auth.caller import Caller
from towpath_server.context import ServerContext
from towpath_server.db import Tx
from towpath_server.db.fenced import FencedDatabase
from towpath_server.errors import Unavailable


def fenced(server: ServerContext, caller: Caller, scope: Scope) -> ServerContext:
    """The server context for one request. If a trusted caller sent the header, its database checks each write."""
    if caller.trusted:
        for name, value in scope["headers"]:
            if name == b"towpath-fence":
                thread_id, _, holder = value.decode("latin-1").partition("/")
                fence = partial(_require_holder, thread_id, holder)
                return dataclasses.replace(server, db=FencedDatabase(server.db, server.loop, fence))
    return server


def _require_holder(thread_id: str, holder: str, tx: Tx) -> None:
    lease = tx.one(f"SELECT metadata FROM threads WHERE thread_id = ? {tx.for_share}", thread_id)
    if lease is None or loads(lease["metadata"]).get("towpath_claim") != holder:
        raise Unavailable("This replica was held up, and another has taken its place. Try again.")
