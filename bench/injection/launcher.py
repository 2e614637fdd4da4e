"""`python -m towpath_server`, with a wrapper around the database's `write` that injects each job's fault.

A write is known by the SQL that it runs. So the one that a case names is run, undone, and then treated as its fault
says. Every other write commits as it would.
"""

import asyncio
import functools
import os
import threading

import psycopg

from bench.injection.writes import Namer
from towpath_server.__main__ import main
from towpath_server.backends.cluster.postgres import Postgres, PostgresTx
from towpath_server.backends.embedded.sqlite import Sqlite, SqliteTx
from towpath_server.errors import Unavailable

STOPS_THE_PROCESS = ("crash", "takeover")
_current = threading.local()


class _Undo(Exception):
    """Rolls a transaction back."""


class Injector:
    def __init__(self, root):
        self._namer = Namer(root)
        self._stopped = set()
        """The jobs for which this process is as good as dead or paused: none of their writes commits."""
        self._writes = set()

    def wrap(self, write):
        @functools.wraps(write)
        async def injecting(db, work, /, *args, **kwargs):
            # As with the real method, cancelling the caller does not stop the write.
            task = asyncio.create_task(self._write(functools.partial(write, db), lambda tx: work(tx, *args, **kwargs)))
            self._writes.add(task)
            task.add_done_callback(self._forget)
            return await asyncio.shield(task)

        return injecting

    def _forget(self, task):
        self._writes.discard(task)
        if not task.cancelled():
            task.exception()

    async def _write(self, write, work):
        folder, chosen, named = None, False, False

        def watched(tx):
            nonlocal folder, chosen, named
            _current.statements = statements = []
            try:
                result = work(tx)
            finally:
                _current.statements = None
            if not named:  # a dialect may run a transaction more than once
                named, (folder, names) = True, self._namer.name(statements)
                chosen = bool(folder) and folder.write in names and not folder.released.exists()
                if chosen and folder.fault in STOPS_THE_PROCESS:
                    self._stopped.add(folder)
            if chosen or folder in self._stopped:
                raise _Undo
            return result

        try:
            return await write(watched)
        except Exception as error:
            if not (chosen or isinstance(error, _Undo)):
                raise
        if chosen:
            folder.struck.symlink_to(str(os.getpid()))
            if folder.fault == "error":
                raise RuntimeError("An injected database error.")
            if folder.fault == "lost-ack":
                await write(functools.partial(_with_no_acknowledgement, work))
                raise Unavailable("An injected loss of a commit's acknowledgement.")
        while not folder.released.exists():
            await asyncio.sleep(0.1)
        self._stopped.discard(folder)
        return await write(work)


def _with_no_acknowledgement(work, tx):
    """On Postgres the driver's own commit fails after it took effect, so the change is not announced either."""
    result = work(tx)
    if isinstance(tx, PostgresTx):
        connection = tx.connection

        def commit():
            del connection.commit
            connection.commit()
            raise psycopg.OperationalError("An injected loss of a commit's acknowledgement.")

        connection.commit = commit
    return result


def _recording(method):
    """Note each statement of a watched transaction, with its values and whether it reached a row."""

    @functools.wraps(method)
    def recording(tx, sql, *values):
        if (statements := getattr(_current, "statements", None)) is None:
            return method(tx, sql, *values)
        if method.__name__ != "many":
            result = method(tx, sql, *values)
            statements.append((sql, values, bool(result)))
            return result
        rows, before = list(values[0]), len(statements)
        method(tx, sql, rows)
        statements[before:] = [(sql, row, True) for row in rows[:1]]  # `many` may itself call `run`
        return None

    return recording


if __name__ == "__main__":
    injector = Injector(os.environ["INJECTION_FOLDER"])
    for database, transaction in ((Sqlite, SqliteTx), (Postgres, PostgresTx)):
        database.write = injector.wrap(database.write)
        for name in ("run", "many", "one", "all"):
            setattr(transaction, name, _recording(getattr(transaction, name)))
    main()
