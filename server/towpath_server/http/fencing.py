"""`Towpath-Fence: THREAD/HOLDER`: the project's app writes only while a claim thread still names that holder."""

import dataclasses
from collections.abc import Callable
from typing import Concatenate

from orjson import loads
from starlette.types import Scope

from towpath_server.app.context import ServerContext
from towpath_server.auth.caller import Caller
from towpath_server.db import Database, P, T, Tx
from towpath_server.errors import Unavailable


class _Fenced:
    """A `Database` that checks the claim in each write's own transaction."""

    def __init__(self, db: Database, fence: str) -> None:
        self.read, self.read_small, self.ordered, self.now = db.read, db.read_small, db.ordered, db.now
        self._db = db
        self._thread_id, _, self._holder = fence.partition("/")

    async def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def checked(tx: Tx) -> T:
            claim = tx.one(f"SELECT metadata FROM threads WHERE thread_id = ? {tx.for_share}", self._thread_id)
            if claim is None or loads(claim["metadata"]).get("towpath_claim") != self._holder:
                raise Unavailable("This replica was held up, and another has taken its place. Try again.")
            return work(tx, *args, **kwargs)

        return await self._db.write(checked)


def fenced(server: ServerContext, caller: Caller, scope: Scope) -> ServerContext:
    """The core as this request may use it."""
    if caller.trusted:
        for name, value in scope["headers"]:
            if name == b"towpath-fence":
                return dataclasses.replace(server, db=_Fenced(server.db, value.decode("latin-1")))
    return server
