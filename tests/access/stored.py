"""Looks into an embedded server's database."""

import contextlib
import sqlite3


@contextlib.contextmanager
def database(host):
    [path] = [path for path in host.data_dir.iterdir() if path.suffix in (".db", ".sqlite", ".sqlite3")]
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
        yield connection


def tables_with(host, *texts):
    with database(host) as db:
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = {name: repr(db.execute(f'SELECT * FROM "{name}"').fetchall()) for name in names}
    return [name for name, dump in rows.items() if any(text in dump for text in texts)]
