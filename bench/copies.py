"""Fills a stopped server's store with copies of one real job, in seconds where running them would take an hour."""

import contextlib
import json
import secrets
import sqlite3
import uuid

READ_BY_THE_API = ("threads", "thread_labels", "items")
THE_REST = ("thread_values", "runs", "checkpoints", "checkpoint_values", "checkpoint_writes")


def copy_job(data_dir, job_id, count, *, whole):
    """Return the copies' ids. The store must hold this job alone. Only a `whole` copy can go on running."""
    with _store(data_dir) as db, db:
        names = [row[0] for row in db.execute("SELECT thread_id FROM threads UNION SELECT run_id FROM runs")]
        (head,) = db.execute("SELECT body FROM items WHERE name = 'head'").fetchone()
        names.append(ticket := json.loads(head)["ticket"])
        tables = READ_BY_THE_API + (THE_REST if whole else ())
        rows = {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
        templates = {
            table: [[_template(value, names) for value in row] for row in found if _mentions(row, names)]
            for table, found in rows.items()
        }
        ids = []
        for _ in range(count):
            fresh = {name: str(uuid.uuid4()) for name in names} | {ticket: secrets.token_hex(64)[: len(ticket)]}
            ids.append(fresh[job_id])
            for table, found in templates.items():
                sql = f"INSERT INTO {table} VALUES ({', '.join('?' * len(found[0]))})"
                db.executemany(sql, ([_filled(*cell, fresh) for cell in row] for row in found))
        return ids


def stored_bytes(data_dir):
    """The pages in use, those in the write-ahead log included."""
    with _store(data_dir) as db:
        sql = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, "
        return db.execute(sql + "pragma_page_size").fetchone()[0]


def _store(data_dir):
    db = sqlite3.connect(data_dir / "towpath.db")
    db.execute("PRAGMA cache_size = -500000")
    return contextlib.closing(db)


def _template(value, names):
    """A cell, and the ids in it."""
    return value, [name for name in names if name in str(value)]


def _mentions(row, names):
    return any(_template(value, names)[1] for value in row)


def _filled(value, names, fresh):
    """A new id has the old one's length, so swapping it in keeps msgpack valid."""
    for old in names:
        value = value.replace(*((old, fresh[old]) if isinstance(value, str) else (old.encode(), fresh[old].encode())))
    return value
