"""Any deepagents sandbox backend as a `Sandbox`. It needs `sh` and `python3`, as deepagents' own file tools do."""

import asyncio
import inspect
import json
import math
import shlex
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Self

from deepagents.backends.protocol import SandboxBackendProtocol, execute_accepts_timeout

from towpath.settings import SandboxSettings
from towpath_graphs.sandbox import limits, listing
from towpath_graphs.sandbox.base import READ_ONLY, TMP, WORKSPACE, WRITABLE, File, Outcome, SandboxUnavailable, is_in
from towpath_graphs.sandbox.listing import UNKNOWN_BYTES, Stat
from towpath_graphs.sandbox.process import KILLED

BackendFactory = Callable[
    [str],
    SandboxBackendProtocol | Awaitable[SandboxBackendProtocol] | AbstractAsyncContextManager[SandboxBackendProtocol],
]
"""Takes a task's id. Give a context manager to have the sandbox shut down when the task's run ends."""

LISTING = f"{TMP}/.towpath-listing.json"
PATHS_IN_A_COMMAND = 50
GRACE_SECONDS = 30
"""How long after a command's limit the backend is given to end it."""


class OtherBackend:
    """Memory, processes and the network are the backend's to limit."""

    def __init__(self, backend: SandboxBackendProtocol, settings: SandboxSettings, exits: AsyncExitStack) -> None:
        self._backend = backend
        self._settings = settings
        self._exits = exits

    @classmethod
    async def open(cls, factory: BackendFactory, task_id: str, settings: SandboxSettings) -> Self:
        async with AsyncExitStack() as exits:
            made: object = await asyncio.to_thread(factory, task_id)
            if inspect.isawaitable(made):
                made = await made
            if isinstance(made, AbstractAsyncContextManager):
                made = await exits.enter_async_context(made)
            if not isinstance(made, SandboxBackendProtocol):
                raise SandboxUnavailable(f"The sandbox function gave a {type(made).__name__}, not a sandbox backend.")
            # The function may give the sandbox of an earlier run, in which a command was cut short.
            await _must(made, f"mkdir -p {shlex.join((*READ_ONLY, *WRITABLE))}")
            await _must(made, f"find {shlex.join((*READ_ONLY, *WRITABLE[:2]))} -mindepth 1 -delete")
            return cls(made, settings, exits.pop_all())

    async def write(self, files: Mapping[str, File]) -> None:
        await self.remove(list(files))
        await self._for_all("mkdir -p", sorted({path.rpartition("/")[0] for path in files}))
        for response in await self._backend.aupload_files([(path, file.content) for path, file in files.items()]):
            if response.error:
                raise SandboxUnavailable(f"The sandbox did not take {response.path}: {response.error}")
        await self._for_all("chmod +x", [path for path, file in files.items() if file.executable])

    async def remove(self, paths: Sequence[str]) -> None:
        await self._for_all("rm -rf", paths)

    async def listing(self) -> dict[str, Stat]:
        """A backend may cut a command's output short, so the listing comes as a file."""
        source = await asyncio.to_thread(inspect.getsource, listing)
        program = f"python3 -I -c {shlex.quote(source)} {shlex.join(WRITABLE)}"
        await _must(self._backend, f"{program} > {LISTING}")
        [found] = await self.read([LISTING])
        listed = {path: Stat(*each) for path, each in json.loads(found).items() if path != LISTING}
        # Its /tmp may be shared with other users, whose folders cannot be read.
        return {at: each for at, each in listed.items() if each.disk_bytes != UNKNOWN_BYTES or not is_in(at, TMP)}

    async def read(self, paths: Sequence[str]) -> list[bytes]:
        responses = await self._backend.adownload_files(list(paths))
        if failed := next((response for response in responses if response.content is None), None):
            raise SandboxUnavailable(f"The sandbox did not give {failed.path}: {failed.error}")
        return [response.content or b"" for response in responses]

    async def run(self, command: str, seconds: float, disk_bytes: int) -> Outcome:
        timeout = math.ceil(seconds) if execute_accepts_timeout(type(self._backend)) else None
        try:
            async with asyncio.timeout(seconds + GRACE_SECONDS):
                response = await self._backend.aexecute(f"cd {WORKSPACE} || exit\n{command}", timeout=timeout)
        except TimeoutError:
            return Outcome("", KILLED, (limits.stopped(limits.time_limit(seconds)),))
        output = limits.Output(self._settings.sandbox_output_bytes)
        output.add(response.output.encode(errors="replace"))
        notes = ("The sandbox cut the output short.",) if response.truncated else ()
        return Outcome(output.text, response.exit_code, notes)

    async def close(self) -> None:
        await self._exits.aclose()

    async def _for_all(self, program: str, paths: Sequence[str]) -> None:
        for start in range(0, len(paths), PATHS_IN_A_COMMAND):
            await _must(self._backend, f"{program} {shlex.join(paths[start : start + PATHS_IN_A_COMMAND])}")


async def _must(backend: SandboxBackendProtocol, command: str) -> None:
    if (response := await backend.aexecute(command)).exit_code != 0:
        raise SandboxUnavailable(f"The sandbox could not run {command.split()[0]}: {response.output[-500:]}")
