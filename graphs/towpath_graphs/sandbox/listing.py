"""Lists folders without following a link. Other sandboxes run this file as a program, so it needs only Python 3.8."""

from __future__ import annotations

import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

BLOCK_BYTES = 4096
UNKNOWN_BYTES = 2**60
"""The disk use of a folder that cannot be read."""


class Stat(NamedTuple):
    """`kind` is file, executable, folder or other. Any write changes `stamp`, and no program can set it back."""

    kind: str
    size: int
    disk_bytes: int
    stamp: str

    @property
    def is_file(self) -> bool:
        return self.kind in ("file", "executable")


def walk(root: str, folders: Iterable[str]) -> Iterator[tuple[str, Stat]]:
    """Everything in these folders, by its path after `root`. What disappears meanwhile is passed over."""
    pending = list(folders)
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(root + folder) as entries:
                for entry in entries:
                    if found := _stat(entry):
                        yield f"{folder}/{entry.name}", found
                        pending += [f"{folder}/{entry.name}"] if found.kind == "folder" else []
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            yield folder, Stat("folder", 0, UNKNOWN_BYTES, "")


def _stat(entry: os.DirEntry[str]) -> Stat | None:
    try:
        found = entry.stat(follow_symlinks=False)
    except FileNotFoundError:
        return None
    if stat.S_ISREG(found.st_mode):
        kind = "executable" if found.st_mode & stat.S_IXUSR else "file"
    else:
        kind = "folder" if stat.S_ISDIR(found.st_mode) else "other"
    disk_bytes = max(found.st_size, found.st_blocks * 512, BLOCK_BYTES)
    return Stat(kind, found.st_size, disk_bytes, f"{found.st_ino}:{found.st_mtime_ns}:{found.st_ctime_ns}")


if __name__ == "__main__":
    json.dump(dict(walk("", sys.argv[1:])), sys.stdout)
