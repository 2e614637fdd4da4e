"""Tracks the commands that use a data folder's temporary server, which runs for as long as one of them does.

Each command holds a client lock: a file lock, which the system frees even after kill -9. Commands register one at a
time, under the startup lock. A server that has decided to stop holds that lock until it exits, so that no command
connects to it. The file names are those of the released version, whose commands may share the folder.
"""

import contextlib
import json
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from towpath_cli.errors import UsageError


@dataclass(frozen=True)
class ServerInfo:
    """A temporary server's address, whether it executes runs, and its project."""

    url: str
    runner: bool
    config: str


class ClientRegistry:
    """The client locks and the server info of one data folder."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "embedded"
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(exist_ok=True)
        except OSError as error:
            raise UsageError(f"Cannot use {data_dir} as the data folder: {error.strerror}.") from error
        # Release 0.1.0 locks a file of this name too.
        self.startup_lock = FileLock(self._folder / "door.lock", thread_local=False)

    def register(self) -> BaseFileLock:
        """Keep the server alive until the lock is released. The caller holds the startup lock."""
        client_lock = FileLock(self._folder / f"{uuid.uuid4().hex}.guest", thread_local=False)
        client_lock.acquire()
        return client_lock

    def has_clients(self) -> bool:
        """Whether a command still uses the server. The caller holds the startup lock."""
        for client_lock in self._folder.glob("*.guest"):
            try:
                with FileLock(client_lock, timeout=0):
                    pass
            except Timeout:
                return True
            client_lock.unlink(missing_ok=True)
        return False

    def set_server_info(self, info: ServerInfo | None) -> None:
        """Record that the folder's server is temporary or, with None, that it is not."""
        if info:
            (self._folder / "notice.json").write_text(json.dumps(asdict(info)))
        else:
            (self._folder / "notice.json").unlink(missing_ok=True)

    def server_info(self, url: str) -> ServerInfo | None:
        """The info of the temporary server at `url`, or None if `towpath serve` runs there."""
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError):
            info = ServerInfo(**json.loads((self._folder / "notice.json").read_text()))
            return info if info.url == url else None
        return None
