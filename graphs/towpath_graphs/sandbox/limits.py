"""The limits on one command, in the words that the model is told."""

from towpath.settings import SandboxSettings

MIB = 2**20
FLOOD_BYTES = 64 * MIB
"""A command that prints this much is stopped."""


def in_mib(size: int) -> str:
    return f"{round(size / MIB, 1):,g} MiB"


def stopped(limit: str) -> str:
    return f"The command was stopped: it passed the limit of {limit}."


def time_limit(seconds: float) -> str:
    return f"{seconds:g} seconds"


def memory_limit(settings: SandboxSettings) -> str:
    return f"{in_mib(settings.sandbox_memory_bytes)} of memory"


def process_limit(settings: SandboxSettings) -> str:
    return f"{settings.sandbox_processes:,} processes and threads"


def disk_limit(settings: SandboxSettings) -> str:
    return f"{in_mib(settings.sandbox_disk_bytes)} of disk"


class Output:
    """Keeps the start and the end of what a command prints."""

    def __init__(self, most_bytes: int) -> None:
        self._half = -(-most_bytes // 2)
        self._start = self._end = b""
        self.size = 0

    def add(self, data: bytes) -> None:
        room = self._half - len(self._start)
        self._start += data[:room]
        self._end = (self._end + data[room:])[-self._half :]
        self.size += len(data)

    @property
    def text(self) -> str:
        left_out = self.size - len(self._start) - len(self._end)
        gap = f"\n[{left_out:,} bytes are left out here: the limit on output is {2 * self._half:,} bytes.]\n"
        return (
            (self._start + (gap.encode() if left_out else b"") + self._end).decode(errors="replace").replace("\0", "")
        )
