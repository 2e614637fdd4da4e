"""The cluster's dialect: Postgres, with one connection for each of a few threads.

Transactions stay off the event loop, so a graph that blocks it holds no lock.
"""

import asyncio
import contextlib
import contextvars
import itertools
import re
import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, Concatenate

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import TransactionStatus
from psycopg.rows import DictRow, dict_row

from towpath_server.backends.cluster.clock import DatabaseClock
from towpath_server.backends.cluster.stall_monitor import StallMonitor
from towpath_server.db import Database, P, Row, T, Tx
from towpath_server.db.ordered_writes import OrderedWrites
from towpath_server.errors import Invalid, StartupError, Unavailable
from towpath_server.events.changes import Change

TYPES = {"text": 'TEXT COLLATE "C"', "blob": "BYTEA", "compact": ""}
APPLICATION = "towpath"
Connection = psycopg.Connection[DictRow]
_DEFAULTS = {"connect_timeout": 3, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 10_000}
# Each query has an index. A plan prepared while its table was small would otherwise go on reading all of it.
_SESSION = "SET lock_timeout = '15s'; SET enable_seqscan = off; SET jit = off"
_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_TRIES = 5


def address_of(url: str, application: str = APPLICATION) -> str:
    """The URL as connection parameters, with timeouts that notice a lost host unless it sets its own."""
    try:
        given = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        raise StartupError("TOWPATH_DATABASE_URL is not like postgresql://user:password@host:5432/name.") from None
    return make_conninfo("", **{**_DEFAULTS, **given, "application_name": application, "client_encoding": "UTF8"})


@lru_cache(1024)
def _numbered(sql: str) -> bytes:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql).encode()


class PostgresTx:
    """A `Tx` on one connection."""

    for_update = "FOR UPDATE"
    for_share = "FOR SHARE"

    def __init__(self, cursor: psycopg.RawCursor[DictRow], announce: Callable[[Change], None]) -> None:
        self.connection = cursor.connection
        self.callbacks: list[Callable[[], None]] = []
        self._cursor = cursor
        self._announce = announce
        self._scans = contextlib.ExitStack()
        self._names = itertools.count()

    def run(self, sql: str, *values: Any) -> int:
        return self._cursor.execute(_numbered(sql), values, binary=True).rowcount

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        if len(rows := list(rows)) == 1:
            self.run(sql, *rows[0])
        elif rows:
            self._cursor.executemany(_numbered(sql), rows)

    def one(self, sql: str, *values: Any) -> Row | None:
        return self._cursor.execute(_numbered(sql), values, binary=True).fetchone()

    def all(self, sql: str, *values: Any) -> Sequence[Row]:
        return self._cursor.execute(_numbered(sql), values, binary=True).fetchall()

    def scan(self, sql: str, *values: Any) -> Iterator[Row]:
        if self.connection.info.transaction_status == TransactionStatus.IDLE:  # A `read_small`, which has few rows.
            return iter(self.all(sql, *values))
        cursor = psycopg.RawServerCursor(self.connection, f"scan{next(self._names)}", row_factory=dict_row)
        return iter(self._scans.enter_context(cursor).execute(_numbered(sql), values, binary=True))

    def emit(self, change: Change) -> None:
        self.callbacks.append(partial(self._announce, change))

    def after(self, callback: Callable[[], None]) -> None:
        self.callbacks.append(callback)

    def perform(self, work: Callable[[Tx], T]) -> T:
        with self._scans:
            return work(self)


def connection_of(tx: Tx) -> Connection:
    """The driver's connection, for a library that joins the transaction."""
    assert isinstance(tx, PostgresTx)
    return tx.connection


class Postgres:
    """A `Database`. `maybe_missed` is called if a connection is lost in a commit, which then is not announced."""

    def __init__(
        self, address: str, size: int, announce: Callable[[Change], None], maybe_missed: Callable[[], None]
    ) -> None:
        self._address = address
        self._announce, self._maybe_missed = announce, maybe_missed
        self._threads = ThreadPoolExecutor(size, "towpath-postgres")
        self._cursors: dict[int, psycopg.RawCursor[DictRow]] = {}
        self._closed = False
        self._clock = DatabaseClock()
        self._monitor = StallMonitor(address, self._disconnect)
        self._to_loop = partial(asyncio.get_running_loop().call_soon_threadsafe, context=contextvars.Context())

    async def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._submit("BEGIN", lambda tx: work(tx, *args, **kwargs))

    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._submit(_SNAPSHOT, lambda tx: work(tx, *args, **kwargs))

    async def read_small(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._submit(None, lambda tx: work(tx, *args, **kwargs))

    def now(self) -> float:
        return self._clock.now()

    def ordered(self) -> Database:
        return OrderedWrites(self)

    async def close(self) -> None:
        """Give what is waiting a moment to commit, and close every connection."""
        self._closed = True
        self._monitor.stop()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.to_thread(self._threads.shutdown), 1)
            for cursor in self._cursors.values():
                cursor.connection.close()

    def _submit(self, begin: str | None, work: Callable[[Tx], T]) -> asyncio.Future[T]:
        if self._closed:
            raise Unavailable("The server is shutting down.")
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        def on_a_thread() -> None:
            try:
                with self._monitor.transaction():
                    result, callbacks = self._transact(begin, work)
            except Exception as error:
                self._to_loop(_resolve, future, partial(future.set_exception, _translated(error)), ())
            else:
                self._to_loop(_resolve, future, partial(future.set_result, result), callbacks)

        self._threads.submit(on_a_thread)
        return future

    def _transact(self, begin: str | None, work: Callable[[Tx], T]) -> tuple[T, Sequence[Callable[[], None]]]:
        """Until its commit is sent, a transaction can be tried again: after a deadlock, or on a new connection."""
        for tries_left in reversed(range(_TRIES)):
            tx = PostgresTx(self._cursor(), self._announce)
            try:
                self._clock.check(partial(_read_clock, tx))
                if begin:
                    tx.run(begin)
                result = tx.perform(work)
                break
            except Exception as error:
                with contextlib.suppress(psycopg.Error):
                    tx.connection.rollback()
                raced = isinstance(error, errors.DeadlockDetected | errors.UniqueViolation)
                if not (tries_left and (raced or tx.connection.closed)):
                    raise
        try:
            tx.connection.commit()
        except psycopg.Error:
            self._to_loop(self._maybe_missed)
            raise
        return result, tx.callbacks

    def _disconnect(self) -> None:
        """Wake the threads that wait for an answer. What they had not yet committed can then never commit late."""
        for cursor in list(self._cursors.values()):
            with (
                contextlib.suppress(psycopg.Error, OSError),
                socket.socket(fileno=socket.dup(cursor.connection.fileno())) as line,
            ):
                line.shutdown(socket.SHUT_RDWR)

    def _cursor(self) -> psycopg.RawCursor[DictRow]:
        if self._monitor.stalled:
            raise Unavailable("Postgres cannot be used now: it does not answer.")
        cursor = self._cursors.get(threading.get_ident())
        if cursor is None or cursor.connection.closed:
            connection = psycopg.connect(self._address, autocommit=True, row_factory=dict_row, prepare_threshold=2)
            cursor = self._cursors[threading.get_ident()] = psycopg.RawCursor(connection)
            connection.execute(_SESSION)
        return cursor


def _read_clock(tx: Tx) -> float:
    return float(tx.all("SELECT extract(epoch FROM clock_timestamp()) AS now")[0]["now"])


def _resolve(future: asyncio.Future[Any], finish: Callable[[], None], callbacks: Sequence[Callable[[], None]]) -> None:
    for callback in callbacks:
        future.get_loop().call_soon(callback)
    if not future.cancelled():
        finish()


def _translated(error: Exception) -> Exception:
    cause = error if isinstance(error, psycopg.Error) else error.__cause__  # Procrastinate wraps the driver's.
    if isinstance(cause, errors.ProgramLimitExceeded):
        return Invalid("A name is too long for Postgres to index. Keep a key with its namespace under 2,600 bytes.")
    lost = psycopg.OperationalError | errors.ReadOnlySqlTransaction | errors.IdleInTransactionSessionTimeout
    if isinstance(cause, lost) and not isinstance(error, Unavailable):
        return Unavailable(f"Postgres cannot be used now: {str(cause).splitlines()[0]}")
    return error
