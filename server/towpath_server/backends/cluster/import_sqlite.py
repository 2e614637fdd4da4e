"""Moving an embedded store into Postgres."""

import contextlib
import sqlite3
from pathlib import Path

from psycopg import sql

from towpath_server.backends.cluster.backend import prepare
from towpath_server.backends.cluster.postgres import Postgres, address_of, connection_of
from towpath_server.backends.embedded.data_dir import DATABASE, locked
from towpath_server.backends.embedded.sqlite import open_sqlite
from towpath_server.db import Tx
from towpath_server.errors import Refusal, StartupError

MOVED = "towpath.moved.db"
_IN_USE = ("threads", "items", "crons")


async def move(data_dir: Path, database_url: str) -> dict[str, int]:
    """Copy every row in one transaction, then set the file aside, so that no job goes on in two places."""
    source = data_dir / DATABASE
    if not source.is_file():
        raise StartupError(f"There is no store in {data_dir}.")
    # Under another name, so that no member takes this long transaction for a stuck one.
    target = Postgres(address_of(database_url, "towpath migrate"), 1, lambda change: None, lambda: None)
    with locked(data_dir):
        try:
            async with open_sqlite(source, lambda change: None):
                await prepare(target)
                counts = await target.write(_copy_all, source)
        except Refusal as error:
            raise StartupError(f"The store stays where it is. {error}") from error
        finally:
            await target.close()
        source.replace(data_dir / MOVED)
    return counts


def _copy_all(tx: Tx, source: Path) -> dict[str, int]:
    tx.run(f"LOCK TABLE {', '.join(_IN_USE)}")
    in_use = (*_IN_USE, "assistants WHERE name <> graph_id OR version > 1")
    if any(tx.one(f"SELECT 1 AS found FROM {rows} LIMIT 1") for rows in in_use):
        raise StartupError("The database holds data already, so nothing was moved. Give an empty one.")
    with contextlib.closing(sqlite3.connect(source)) as store:
        tables = store.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'migrations'")
        return {table: _copy(tx, store, table) for (table,) in tables.fetchall() if not table.startswith("sqlite_")}


def _copy(tx: Tx, store: sqlite3.Connection, table: str) -> int:
    rows = store.execute(f'SELECT * FROM "{table}"')
    columns = sql.SQL(", ").join(sql.Identifier(column[0]) for column in rows.description)
    cursor = connection_of(tx).execute(sql.SQL("DELETE FROM {}").format(sql.Identifier(table)))
    with cursor.copy(sql.SQL("COPY {} ({}) FROM STDIN").format(sql.Identifier(table), columns)) as copy:
        for row in rows:
            copy.write_row(row)
    return cursor.rowcount
