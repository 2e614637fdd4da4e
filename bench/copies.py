"""Fills a stopped server's store with copies of one real job, in a minute where running them would take an hour."""

import contextlib
import json
import marshal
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
        original = marshal.dumps({table: _rows_naming(db, table, names) for table in tables})
        ids = []
        for _ in range(count):
            fresh = {name: str(uuid.uuid4()) for name in names} | {ticket: secrets.token_hex(len(ticket) // 2)}
            ids.append(fresh[job_id])
            copy = original
            for old, new in fresh.items():  # of the same length, so every encoding stays valid
                copy = copy.replace(old.encode(), new.encode())
            for table, rows in marshal.loads(copy).items():
                db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        return ids


def stored_bytes(data_dir):
    """The pages in use, those in the write-ahead log included."""
    with _store(data_dir) as db:
        sql = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, "
        return db.execute(sql + "pragma_page_size").fetchone()[0]


def _store(data_dir):
    db = sqlite3.connect(data_dir / "towpath.db")
    db.executescript("PRAGMA cache_size = -1000000; PRAGMA synchronous = OFF")
    return contextlib.closing(db)


def _rows_naming(db, table, names):
    return [row for row in db.execute(f"SELECT * FROM {table}") if any(name in str(row) for name in names)]
