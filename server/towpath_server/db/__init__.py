"""The interface to a SQL database, which each backend implements.

A transaction is a plain function over a `Tx`, run on a thread. Its SQL is portable, with `?` for values.
A dialect may run it again after a failed commit, so it has no effects but its SQL, `emit` and `after`.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence, Sized
from contextvars import ContextVar
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from towpath_server.errors import Unavailable
from towpath_server.events.changes import Change

P = ParamSpec("P")
T = TypeVar("T")

logger = logging.getLogger(__name__)

deleting: ContextVar[bool] = ContextVar("towpath_deleting", default=False)
"""True during a request that deletes. All its writes may use the disk space that is set aside for deletes."""


class Row(Protocol):
    """A result row, read by column name."""

    def __getitem__(self, column: str, /) -> Any: ...


class Tx(Protocol):
    """One transaction."""

    for_update: str
    """Appended to a SELECT to lock its rows. Empty where only one transaction writes at a time."""
    for_share: str

    def run(self, sql: str, *values: Any) -> int:
        """Execute a statement and count the rows that it changed."""

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    def one(self, sql: str, *values: Any) -> Row | None: ...

    def all(self, sql: str, *values: Any) -> Sequence[Row]: ...

    def scan(self, sql: str, *values: Any) -> Iterator[Row]:
        """Rows for a reader that may stop early."""

    def emit(self, change: Change) -> None:
        """Announce a change once the transaction has committed."""

    def after(self, callback: Callable[[], None]) -> None:
        """Call back on the event loop once the transaction has committed."""


class Database(Protocol):
    """Runs transactions. Each method raises `Unavailable` when the database cannot serve."""

    async def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Commit `work`, or undo it if it raises. Cancelling the caller does not stop it or its announcements."""

    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `work`, which changes nothing, on one snapshot."""

    async def read_small(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A `read` of a few rows by key, so short that a dialect may do it on the event loop or with no snapshot."""

    def now(self) -> float:
        """The time for all that is stored. Every process of a cluster gets the same, whatever its own clock says."""

    def ordered(self) -> "Database":
        """The same database, for a caller whose writes must commit in the order in which it makes them."""


def placeholders(values: Sized) -> str:
    """The placeholders of an `IN (...)` list."""
    return ", ".join("?" * len(values))


async def retry_until_available(operation: Callable[..., Awaitable[T]], /, *args: Any) -> T:
    """Repeat an idempotent database call until the database is back, so that finished work is not lost."""
    pause = 0.05
    while True:
        try:
            return await operation(*args)
        except Unavailable as error:
            if pause == 0.05:
                logger.warning("Waiting for the database: %s", error)
            await asyncio.sleep(pause)
            pause = min(pause * 2, 2)
