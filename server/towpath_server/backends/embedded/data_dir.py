"""The data folder of an embedded server: its lock, the address of its server, and backups."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from towpath_server.errors import StartupError

DATABASE = "towpath.db"
LOCK = "server.lock"
ADDRESS = "server.url"
CRASH_REPORTS = "crashes"
PROJECT = "server.project"


@contextlib.contextmanager
def locked(data_dir: Path) -> Iterator[None]:
    """Lock the folder for this process. The system frees the lock if the process dies."""
    lock = FileLock(data_dir / LOCK)
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(timeout=0.5)  # `running_server` takes the lock for an instant.
    except Timeout as error:
        where = f" at {url}" if (url := running_server(data_dir)) else ""
        raise StartupError(
            f"Another server{where} already uses the data folder {data_dir}. Stop it, or choose another folder."
        ) from error
    except OSError as error:
        raise StartupError(f"Cannot use {data_dir} as the data folder: {error.strerror}.") from error
    try:
        (data_dir / ADDRESS).unlink(missing_ok=True)
        yield
    finally:
        (data_dir / ADDRESS).unlink(missing_ok=True)
        lock.release()


def publish_address(data_dir: Path, url: str) -> None:
    """Record the URL of the server that has locked the folder."""
    partial = data_dir / f"{ADDRESS}.new"
    partial.write_text(url)
    partial.replace(data_dir / ADDRESS)


def note_project(data_dir: Path, config: Path) -> str | None:
    """Record which project uses the folder. Returns the previous project's config, if it was a different one."""
    note = data_dir / PROJECT
    before = os.fsdecode(note.read_bytes()) if note.exists() else None
    if before == str(config):
        return None
    note.write_bytes(bytes(config))
    return before


def running_server(data_dir: str | Path) -> str | None:
    """The URL of the live server that holds the folder. None if there is none, or it is still starting."""
    address = Path(data_dir, ADDRESS)
    if not address.exists():
        return None
    try:
        with FileLock(Path(data_dir, LOCK), timeout=0):
            return None
    except Timeout:
        with contextlib.suppress(FileNotFoundError):
            return address.read_text()
    return None


def backup(data_dir: str | Path, target: str | Path) -> Path:
    """Copy the store as of one instant into the folder `target`, which then works as a data folder.

    A server may be running. Returns the copied file; raises `StartupError` if it cannot be made.
    """
    source, copy = Path(data_dir, DATABASE).resolve(), Path(target, DATABASE)
    if not source.is_file():
        raise StartupError(f"There is no store in {data_dir}.")
    if copy.exists():
        raise StartupError(f"{target} already holds a store. Choose an empty folder.")
    partial = copy.with_suffix(".partial")
    try:
        copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        with contextlib.closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("VACUUM INTO ?", (str(partial),))
        return partial.replace(copy)
    except (OSError, sqlite3.Error) as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise StartupError(f"Cannot back up to {target}: {error}.") from error
