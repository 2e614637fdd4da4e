"""Disk space that is set aside, so that deleting still works when the disk is full: SQLite must log a delete first."""

import contextlib
import logging
import os
import shutil
import sys
from pathlib import Path

logger = logging.getLogger(__name__)
LARGEST = 64 * 2**20
_FULL_BELOW_BYTES = 2**20


class DiskReserve:
    """A file that is removed when the disk fills up, and made again once there is room."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.size = min(LARGEST, shutil.disk_usage(path.parent).total // 8)
        self.in_use = not path.exists()
        """The file is gone, and its space is for deletes only."""
        if not self.release_if_full():
            self.restore_if_room()

    def release_if_full(self) -> bool:
        """Say whether this made room."""
        if self.in_use or self._free() > _FULL_BELOW_BYTES:
            return False
        logger.warning("The disk of %s is full. The store stops growing, and deletes still work", self._path.parent)
        self._path.unlink(missing_ok=True)
        self.in_use = True
        return True

    def restore_if_room(self) -> None:
        if self.in_use and self._free() >= 2 * self.size:
            with contextlib.suppress(OSError), self._path.open("wb") as file:
                if sys.platform == "linux":
                    os.posix_fallocate(file.fileno(), 0, self.size)
                else:
                    file.write(bytes(self.size))
                self.in_use = False

    def _free(self) -> int:
        return shutil.disk_usage(self._path.parent).free
