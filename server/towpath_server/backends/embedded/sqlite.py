"""The embedded dialect: SQLite in WAL mode, where work that waits together is committed together.

A small commit costs less than the hop to a thread and back, so it is made on the event loop. The writer thread takes
whatever may wait: work that runs long or fails, flushes to the disk, and copying the write-ahead log into the file.
"""

import asyncio
import contextlib
import contextvars
import math
import queue
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, Self

from towpath_server.backends.embedded.disk_reserve import DiskReserve
from towpath_server.db import P, Row, T, Tx, deleting
from towpath_server.db.schema import migrate, refuse_newer
from towpath_server.errors import StartupError, Unavailable
from towpath_server.events.changes import Change

TYPES = {"text": "TEXT", "blob": "BLOB", "compact": "WITHOUT ROWID"}
READERS = 4
MAX_GROUP_SIZE = 128
QUICK_SECONDS = 0.01
"""The CPU after which a commit on the loop is undone, and left to the writer thread."""
LOOP_BUDGET_SECONDS = 0.05
"""Only the writer thread empties the log, so it gets a group whenever the loop has spent this long on commits."""
_STEPS_PER_CHECK = 5000
_PAGE_BYTES = 4096
_MAX_PAGES = 2**31 - 2
_TRANSIENT = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN}


class SqliteTx:
    """A `Tx` on one connection."""

    __slots__ = ("_announce", "_connection", "_scans", "callbacks")
    for_update = ""
    for_share = ""

    def __init__(self, connection: sqlite3.Connection, announce: Callable[[Change], None]) -> None:
        self._connection = connection
        self._announce = announce
        self._scans: list[sqlite3.Cursor] = []
        self.callbacks: list[Callable[[], None]] = []

    def run(self, sql: str, *values: Any) -> int:
        return self._connection.execute(sql, values).rowcount

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.executemany(sql, rows)

    def one(self, sql: str, *values: Any) -> Row | None:
        row: Row | None = self._connection.execute(sql, values).fetchone()
        return row

    def all(self, sql: str, *values: Any) -> Sequence[Row]:
        return self._connection.execute(sql, values).fetchall()

    def scan(self, sql: str, *values: Any) -> Iterator[Row]:
        self._scans.append(self._connection.execute(sql, values))
        return self._scans[-1]

    def emit(self, change: Change) -> None:
        self.callbacks.append(partial(self._announce, change))

    def after(self, callback: Callable[[], None]) -> None:
        self.callbacks.append(callback)

    def perform(self, work: Callable[[Tx], T]) -> T:
        """Run `work`, then close its scans: an unfinished one would pin an old snapshot."""
        try:
            return work(self)
        finally:
            for cursor in self._scans:
                cursor.close()


class _Write:
    __slots__ = ("callbacks", "deleting", "error", "future", "result", "work")

    def __init__(self, work: Callable[[Tx], Any], future: asyncio.Future[Any]) -> None:
        self.work = work
        self.deleting = deleting.get()
        self.future = future
        self.result: Any = None
        self.error: Exception | None = None
        self.callbacks: Sequence[Callable[[], None]] = ()


class Sqlite:
    """A `Database` in one file."""

    def __init__(self, path: Path, announce: Callable[[Change], None], *, fsync: bool) -> None:
        self._announce = announce
        self._loop = asyncio.get_running_loop()
        self._reserve = DiskReserve(path.with_suffix(".reserve"))
        # Emptying the log enlarges the file, so what the log has added must always fit into the reserve.
        self._log_pages = min(4000, self._reserve.size // _PAGE_BYTES // 4)
        self._pages_at_handover = 0
        self._writer = _connect(path)
        try:
            _prepare(self._writer, fsync, self._log_pages)
        except BaseException:
            self._writer.close()
            raise
        self._fsync = fsync
        self._deadline = math.inf
        self._spent = 0.0
        self._on_loop = _connect(path)
        self._on_loop.executescript(f"{_tuning(fsync)} PRAGMA wal_autocheckpoint = 0; PRAGMA busy_timeout = 0;")
        self._on_loop.set_progress_handler(lambda: time.thread_time() > self._deadline, _STEPS_PER_CHECK)
        self._readers: queue.SimpleQueue[sqlite3.Connection] = queue.SimpleQueue()
        for _ in range(READERS):
            self._readers.put(_connect(path))
        self._reading = ThreadPoolExecutor(READERS, "towpath-read")
        self._waiting: list[_Write] = []
        self._groups: queue.SimpleQueue[list[_Write] | None] = queue.SimpleQueue()
        self._committing = False
        self._closed = False
        self._context = contextvars.Context()
        self._thread = threading.Thread(target=self._write_loop, name="towpath-write", daemon=True)
        self._thread.start()

    async def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        self._check_open()
        future: asyncio.Future[T] = self._loop.create_future()
        self._waiting.append(_Write(lambda tx: work(tx, *args, **kwargs), future))
        if not self._committing:
            # Waiting one iteration of the loop lets the writes of one graph step share a commit.
            self._committing = True
            self._loop.call_soon(self._hand_over, context=self._context)
        return await future

    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def on_a_reader() -> T:
            connection = self._readers.get()
            try:
                return self._snapshot(connection, lambda tx: work(tx, *args, **kwargs))
            finally:
                self._readers.put(connection)

        self._check_open()
        return await self._loop.run_in_executor(self._reading, on_a_reader)

    async def read_small(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        self._check_open()
        return self._snapshot(self._on_loop, lambda tx: work(tx, *args, **kwargs))

    def now(self) -> float:
        return time.time()

    def ordered(self) -> Self:
        return self

    async def close(self) -> None:
        """Commit what is waiting and close every connection."""
        with contextlib.suppress(Unavailable):
            await self.write(lambda tx: None)
        self._closed = True
        self._groups.put(None)
        self._thread.join()
        self._reading.shutdown()
        while not self._readers.empty():
            self._readers.get().close()
        self._on_loop.close()
        self._writer.close()

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable("The server is shutting down.")

    def _snapshot(self, connection: sqlite3.Connection, work: Callable[[Tx], T]) -> T:
        try:
            connection.execute("BEGIN")
            return SqliteTx(connection, self._announce).perform(work)
        except sqlite3.OperationalError as error:
            raise _translated(error) from None
        finally:
            connection.rollback()

    def _hand_over(self) -> None:
        group, self._waiting = self._waiting[:MAX_GROUP_SIZE], self._waiting[MAX_GROUP_SIZE:]
        if self._commit_quickly(group):
            self._resolve(group)
        else:
            self._spent = 0
            self._groups.put(group)

    def _commit_quickly(self, group: list[_Write]) -> bool:
        if self._fsync or self._reserve.in_use or self._spent > LOOP_BUDGET_SECONDS:
            return False
        began, self._deadline = time.monotonic(), time.thread_time() + QUICK_SECONDS
        try:
            (pages,) = self._on_loop.execute("PRAGMA page_count").fetchone()
            if pages - self._pages_at_handover > self._log_pages:
                self._pages_at_handover = pages
                return False
            self._perform(self._on_loop, group)
        except Exception:
            return False
        finally:
            self._spent += time.monotonic() - began
        return True

    def _write_loop(self) -> None:
        while group := self._groups.get():
            self._commit(group)
            self._loop.call_soon_threadsafe(self._resolve, group, context=self._context)

    def _commit(self, group: list[_Write]) -> None:
        """Commit the group as one. If any of it fails, undo it all and take its members one at a time."""
        self._reserve.restore_if_room()
        if len(group) == 1:
            self._commit_one(group[0])
            return
        if not self._reserve.in_use:
            with contextlib.suppress(Exception):
                self._perform(self._writer, group)
                return
        for write in group:
            self._commit_one(write)

    def _commit_one(self, write: _Write) -> None:
        try:
            with self._using_reserve(write) if self._reserve.in_use else contextlib.nullcontext():
                self._perform(self._writer, [write])
        except Exception as error:
            if isinstance(error, sqlite3.OperationalError) and self._reserve.release_if_full():
                self._commit_one(write)
            else:
                write.error, write.callbacks = _translated(error), ()

    @contextlib.contextmanager
    def _using_reserve(self, write: _Write) -> Iterator[None]:
        """Reuse the log from its start, log no zeros for freed pages, and let only a delete enlarge the file."""
        with contextlib.suppress(sqlite3.OperationalError):
            self._writer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        (zeroing,) = self._writer.execute("PRAGMA secure_delete").fetchone()
        most = _MAX_PAGES if write.deleting else 1  # SQLite raises a lower limit to the present size.
        self._writer.executescript(f"PRAGMA secure_delete = FAST; PRAGMA max_page_count = {most}")
        try:
            yield
        finally:
            self._writer.executescript(f"PRAGMA secure_delete = {zeroing}; PRAGMA max_page_count = {_MAX_PAGES}")

    def _perform(self, connection: sqlite3.Connection, group: list[_Write]) -> None:
        try:
            connection.execute("BEGIN IMMEDIATE")
            for write in group:
                tx = SqliteTx(connection, self._announce)
                write.result, write.callbacks = tx.perform(write.work), tx.callbacks
            self._deadline = math.inf  # an interrupted COMMIT may have taken effect
            connection.execute("COMMIT")
        except Exception:
            self._deadline = math.inf
            with contextlib.suppress(sqlite3.Error):
                connection.rollback()
            raise

    def _resolve(self, group: list[_Write]) -> None:
        self._committing = bool(self._waiting)
        if self._waiting:
            self._loop.call_soon(self._hand_over, context=self._context)
        for write in group:
            for callback in write.callbacks:
                self._loop.call_soon(callback)
            if write.future.cancelled():
                continue
            if write.error is None:
                write.future.set_result(write.result)
            else:
                write.future.set_exception(write.error)


@contextlib.asynccontextmanager
async def open_sqlite(path: Path, announce: Callable[[Change], None], *, fsync: bool = False) -> AsyncIterator[Sqlite]:
    """Open the file, creating or migrating it. `announce` gets each committed change, on the event loop."""
    try:
        database = Sqlite(path, announce, fsync=fsync)
    except sqlite3.Error as error:
        raise StartupError(f"Cannot open the store {path}: {error}.") from error
    try:
        yield database
    finally:
        await database.close()


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False, cached_statements=256)
    connection.row_factory = sqlite3.Row
    return connection


def _prepare(connection: sqlite3.Connection, fsync: bool, log_pages: int) -> None:
    if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'migrations'").fetchall():
        refuse_newer(connection.execute("SELECT coalesce(max(version), 0) FROM migrations").fetchone()[0])
    connection.executescript(
        f"PRAGMA journal_mode = WAL; {_tuning(fsync)} PRAGMA wal_autocheckpoint = {log_pages}; BEGIN IMMEDIATE;"
    )
    migrate(SqliteTx(connection, lambda change: None), TYPES)
    connection.execute("COMMIT")


def _tuning(fsync: bool) -> str:
    return f"""
        PRAGMA synchronous = {"FULL" if fsync else "NORMAL"};
        PRAGMA journal_size_limit = {32 * 1024 * 1024};
        PRAGMA cache_size = -16000;
    """


def _translated(error: Exception) -> Exception:
    if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode & 0xFF in _TRANSIENT:
        return Unavailable(f"The store cannot be used now: {error}. Check the disk's free space.")
    return error
