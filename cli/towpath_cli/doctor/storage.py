"""Checks that jobs can be stored."""

import asyncio
import contextlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

from towpath_cli.doctor.finding import Finding, cause
from towpath_server import ServerSettings
from towpath_server.backends.embedded.data_dir import DATABASE

LOW_SPACE = 500 * 10**6


def check_storage(settings: ServerSettings) -> Iterator[Finding]:
    """The cluster's services if they are set, else the data folder."""
    if not (settings.database_url or settings.redis_url):
        yield _check_folder(settings.data_dir)
    elif not (settings.database_url and settings.redis_url):
        yield Finding("problem", "storage", "A cluster needs both TOWPATH_DATABASE_URL and TOWPATH_REDIS_URL.")
    for name, url, ping in (("Postgres", settings.database_url, _postgres), ("Redis", settings.redis_url, _redis)):
        if url:
            try:
                ping(url)
                yield Finding("ok", "storage", f"{name} answers.")
            except Exception as error:  # Each driver has its own errors, and may not be installed.
                yield Finding("problem", "storage", f"Cannot use {name}. {cause(error)}")


def _check_folder(folder: Path) -> Finding:
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    store = folder / DATABASE
    try:
        with tempfile.TemporaryFile(dir=nearest) as probe:
            probe.write(b"probe")
        if store.exists():
            with contextlib.closing(sqlite3.connect(f"{store.as_uri()}?mode=ro", uri=True)) as connection:
                if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                    raise sqlite3.DatabaseError(verdict)
    except OSError as error:
        return Finding("problem", "storage", f"Cannot write in {folder}: {error.strerror}.")
    except sqlite3.Error as error:
        return Finding("problem", "storage", f"{store} cannot be read: {error}. Restore it from a backup.")
    free = shutil.disk_usage(nearest).free
    state = f"holds a sound store of {store.stat().st_size / 1e6:.1f} MB" if store.exists() else "has no store yet"
    return Finding("note" if free < LOW_SPACE else "ok", "storage", f"{folder} {state}; {free / 1e9:.1f} GB are free.")


def _postgres(url: str) -> None:
    import psycopg

    from towpath_server.backends.cluster.postgres import address_of

    psycopg.connect(address_of(url)).close()  # `address_of` refuses a bad URL without quoting its password.


def _redis(url: str) -> None:
    from towpath_server.backends.cluster.bus import connect

    async def ping() -> None:
        async with connect(url) as client:
            await client.ping()

    asyncio.run(ping())
