"""The folder on this machine that holds one sandbox's files. Everything here blocks.

A command can leave links in it that name files of the host. So no method follows one, and only `is_larger_than` may
be called while a command runs.
"""

import os
import stat
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from uuid import uuid4

from filelock import BaseFileLock, FileLock

from towpath_graphs.sandbox.base import READ_ONLY, WRITABLE, File
from towpath_graphs.sandbox.listing import UNKNOWN_BYTES, Stat, walk

PREFIX = "towpath-sandbox-"


class HostFolder:
    """It is locked for as long as its process lives. The next one removes any whose lock is free."""

    def __init__(self, parent: Path) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(parent)
        self.root = parent / f"{PREFIX}{uuid4().hex}"
        self._lock = _locked(self.root)
        self.root.mkdir(mode=0o700)
        self.make_folders([*READ_ONLY, *WRITABLE])

    def on_host(self, path: str) -> Path:
        return Path(f"{self.root}{path}")

    def make_folders(self, folders: Sequence[str]) -> None:
        """Anything else that stands in the place of one of these, or of a folder above it, is removed."""
        for folder in sorted({above for each in folders for above in _down_to(each)}):
            if not _is_folder(place := self.on_host(folder)):
                place.unlink(missing_ok=True)
                place.mkdir()
            place.chmod(0o755)

    def write(self, files: Mapping[str, File]) -> None:
        self.make_folders([path.rpartition("/")[0] for path in files])
        for path, file in files.items():
            _remove(place := self.on_host(path))
            with place.open("xb") as stream:
                os.fchmod(stream.fileno(), 0o755 if file.executable else 0o644)
                stream.write(file.content)

    def remove(self, paths: Sequence[str]) -> None:
        for path in paths:
            folder = path.rpartition("/")[0]
            if all(_is_folder(self.on_host(above)) for above in _down_to(folder)):
                self.make_folders([folder])
                _remove(self.on_host(path))

    def listing(self) -> dict[str, Stat]:
        found = dict(walk(str(self.root), WRITABLE))
        if any(each.disk_bytes == UNKNOWN_BYTES for each in found.values()):
            _allow_access(self.root)
            found = dict(walk(str(self.root), WRITABLE))
        return found

    def read(self, paths: Sequence[str]) -> list[bytes]:
        return [self._read(path) for path in paths]

    def is_larger_than(self, most_bytes: int) -> bool:
        """Folders that cannot be read just now are not counted."""
        sizes = (each.disk_bytes % UNKNOWN_BYTES for _, each in walk(str(self.root), WRITABLE))
        return any(total > most_bytes for total in accumulate(sizes))

    def close(self) -> None:
        _discard(self.root, self._lock)

    def _read(self, path: str) -> bytes:
        place = self.on_host(path)
        if place.resolve() != place or not place.is_file():
            raise FileNotFoundError(f"{path} is not a regular file")
        if not os.access(place, os.R_OK):
            place.chmod(place.stat().st_mode | stat.S_IRUSR)
        return place.read_bytes()


def _down_to(folder: str) -> list[str]:
    return list(accumulate(f"/{part}" for part in folder.split("/") if part))


def _is_folder(place: Path) -> bool:
    try:
        return stat.S_ISDIR(place.lstat().st_mode)
    except FileNotFoundError:
        return False


def _allow_access(folder: Path) -> None:
    subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True, check=False)


def _remove(place: Path) -> None:
    """`shutil.rmtree` fails on a tree that is very deep, or that its owner has made read-only."""
    if _is_folder(place):
        _allow_access(place)
        subprocess.run(["rm", "-rf", place], capture_output=True, check=False)
    else:
        place.unlink(missing_ok=True)


def _locked(folder: Path) -> BaseFileLock:
    """Raises an `OSError` if a live process has the lock."""
    lock = FileLock(folder.with_suffix(".lock"), blocking=False, thread_local=False)
    lock.acquire()
    return lock


def _discard(folder: Path, lock: BaseFileLock) -> None:
    _remove(folder)
    Path(lock.lock_file).unlink(missing_ok=True)
    lock.release()


def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{PREFIX}*"):
        with suppress(OSError):
            if _is_folder(folder) and folder.lstat().st_uid == os.getuid():
                _discard(folder, _locked(folder))
