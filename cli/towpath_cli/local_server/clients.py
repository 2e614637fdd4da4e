"""Which commands use a data folder's embedded server. It stays for as long as one of them does.

Each holds a file lock, which the system frees even after kill -9. Commands arrive one at a time through the door,
and a server that has decided to stop keeps the door shut until it is gone, so nobody joins a dying server.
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
    """What an embedded server says of itself."""

    url: str
    runner: bool
    config: str


class ClientRegistry:
    """The register of one data folder."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "embedded"
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(exist_ok=True)
        except OSError as error:
            raise UsageError(f"Cannot use {data_dir} as the data folder: {error.strerror}.") from error
        self.startup_lock = FileLock(self._folder / "door.lock", thread_local=False)

    def join(self) -> BaseFileLock:
        """Keep the server alive until the lock is released. Hold the door."""
        seat = FileLock(self._folder / f"{uuid.uuid4().hex}.guest", thread_local=False)
        seat.acquire()
        return seat

    def anyone(self) -> bool:
        """Whether a command still uses the server. Hold the door."""
        for seat in self._folder.glob("*.guest"):
            try:
                with FileLock(seat, timeout=0):
                    pass
            except Timeout:
                return True
            seat.unlink(missing_ok=True)
        return False

    def post(self, notice: ServerInfo | None) -> None:
        """Say that the folder's server is an embedded one or, with None, that it is not."""
        if notice:
            (self._folder / "notice.json").write_text(json.dumps(asdict(notice)))
        else:
            (self._folder / "notice.json").unlink(missing_ok=True)

    def notice(self, url: str) -> ServerInfo | None:
        """None if the server at that address is a standing one."""
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError):
            notice = ServerInfo(**json.loads((self._folder / "notice.json").read_text()))
            return notice if notice.url == url else None
        return None
