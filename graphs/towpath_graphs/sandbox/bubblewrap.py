"""A sandbox on this machine: a folder that lasts for a task's run, and a new bubblewrap for each command."""

import asyncio
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cache, partial
from typing import Self, TypeVar

from towpath.settings import SandboxSettings
from towpath_graphs.sandbox.arguments import OWN_FILES, HostView, arguments, folders_parent
from towpath_graphs.sandbox.base import TMP, WRITABLE, File, Outcome, SandboxUnavailable, is_in
from towpath_graphs.sandbox.host_folder import HostFolder
from towpath_graphs.sandbox.listing import Stat
from towpath_graphs.sandbox.process import Command

T = TypeVar("T")


@cache
def _command_threads(count: int) -> Executor:
    """Commands beyond this number wait, and their time has not begun."""
    return ThreadPoolExecutor(count, thread_name_prefix="towpath-command")


class Bubblewrap:
    """A `Sandbox`. A call that is cancelled ends its work before it returns, so no two calls overlap."""

    def __init__(self, settings: SandboxSettings) -> None:
        self._settings = settings
        self._view = HostView.find(settings)
        self._folder = HostFolder(folders_parent(settings))
        self._folder.write(OWN_FILES)

    @classmethod
    async def open(cls, settings: SandboxSettings) -> Self:
        return await _in_thread(partial(cls, settings))

    async def write(self, files: Mapping[str, File]) -> None:
        await _in_thread(partial(self._folder.write, files))

    async def remove(self, paths: Sequence[str]) -> None:
        await _in_thread(partial(self._folder.remove, paths))

    async def listing(self) -> dict[str, Stat]:
        return await _in_thread(self._folder.listing)

    async def read(self, paths: Sequence[str]) -> list[bytes]:
        return await _in_thread(partial(self._folder.read, paths))

    async def run(self, command: str, seconds: float, disk_bytes: int) -> Outcome:
        await _in_thread(self._make_mount_points)
        line = arguments(self._view, self._folder.root, self._settings, disk_bytes, command)
        is_full, cancelled = partial(self._folder.is_larger_than, disk_bytes), threading.Event()
        run = Command(line, self._settings, seconds, is_full, cancelled).run
        started = _command_threads(self._settings.sandbox_commands).submit(run)
        try:
            return await asyncio.wrap_future(started)
        except asyncio.CancelledError:
            cancelled.set()
            if not started.cancel():
                await asyncio.wait([asyncio.wrap_future(started)])
            raise

    async def close(self) -> None:
        await _in_thread(self._folder.close)

    def _make_mount_points(self) -> None:
        """Bubblewrap would make these itself, and follow a link that the last command left on the way to one."""
        self._folder.make_folders([*WRITABLE, *(path for path in self._view.shown if is_in(path, TMP))])


async def _in_thread(work: Callable[[], T]) -> T:
    running = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.wait([running])
        raise
    except OSError as error:
        raise SandboxUnavailable(f"The sandbox's folder cannot be used: {error}") from error
