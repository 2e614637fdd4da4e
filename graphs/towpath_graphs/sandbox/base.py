"""What a workspace needs of a sandbox."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from towpath_graphs.sandbox.listing import Stat

INPUTS, TASKS, WORKSPACE, OUTPUTS, TMP = "/inputs", "/tasks", "/workspace", "/outputs", "/tmp"
READ_ONLY = (INPUTS, TASKS)
WRITABLE = (WORKSPACE, OUTPUTS, TMP)


class SandboxUnavailable(RuntimeError):
    """The sandbox itself does not work. A command that fails is not this."""


class File(NamedTuple):
    content: bytes
    executable: bool = False


class Outcome(NamedTuple):
    """How a command ended. Each of the `notes` names a limit that it passed or files that were left out."""

    output: str
    exit_code: int | None
    notes: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [self.output.rstrip("\n"), *(f"[{note}]" for note in self.notes)]))


class Sandbox(Protocol):
    """One task's sandbox, for one caller at a time. Paths are absolute, as a command sees them."""

    async def write(self, files: Mapping[str, File]) -> None:
        """Create or replace files, with their folders."""

    async def remove(self, paths: Sequence[str]) -> None:
        """Remove files or folders, if they are there."""

    async def listing(self) -> dict[str, Stat]:
        """Everything in the writable folders."""

    async def read(self, paths: Sequence[str]) -> list[bytes]:
        """The contents of regular files that are in the listing."""

    async def run(self, command: str, seconds: float, disk_bytes: int) -> Outcome:
        """Run a shell command in `/workspace`. The writable folders may grow to `disk_bytes` in all."""

    async def close(self) -> None: ...


def is_in(path: str, *folders: str) -> bool:
    """Whether the path is one of these folders, or lies in one."""
    return f"{path}/".startswith(tuple(f"{folder.rstrip('/')}/" for folder in folders))
