"""What a server says of each of its processes."""

import os
import socket
from typing import NamedTuple

from towpath_server.settings import ServerSettings


class Load(NamedTuple):
    name: str
    """Its machine and its process id."""
    slots: int
    running: int

    @classmethod
    def here(cls, settings: ServerSettings, running: int) -> "Load":
        return cls(f"{socket.gethostname()}:{os.getpid()}", settings.concurrency if settings.runner else 0, running)


class Process(NamedTuple):
    api: bool
    graphs: tuple[str, ...] | None
    """What it executes. None is everything."""
    load: Load | None
    """None for a member of a cluster that is not heard through Redis."""
