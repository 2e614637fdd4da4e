"""A sandbox's copy of stored files: brings it up to date, runs a command, and finds what that changed."""

import asyncio
from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

from towpath_graphs.sandbox import limits
from towpath_graphs.sandbox.base import WORKSPACE, WRITABLE, File, Outcome, Sandbox, is_in
from towpath_graphs.sandbox.choice import Sandboxes
from towpath_graphs.sandbox.listing import BLOCK_BYTES, Stat
from towpath_graphs.workspace import git, kept_files
from towpath_graphs.workspace.stored_files import StoredFile, in_batches, load, store
from towpath_store.files.job_files import JobFiles
from towpath_store.workspace_record import WorkspaceFile

RULES_BYTES = 100_000
"""The largest `.gitignore` that is read."""
Changes = dict[str, WorkspaceFile | None]


class TooMuch(Exception):
    """What a command left cannot be kept. The text names the limit."""


class Collected(NamedTuple):
    changes: Changes
    notes: list[str]


class WorkingCopy:
    """After any exception its files are unknown, so close it."""

    def __init__(
        self, sandbox: Sandbox, sandboxes: Sandboxes, files: JobFiles, inputs: Mapping[str, StoredFile]
    ) -> None:
        self.sandbox = sandbox
        self._settings = sandboxes.settings
        self._files = files
        folders = {name[:at] for name in inputs for at, character in enumerate(name) if character == "/"}
        taken = sum(file.size for file in inputs.values()) + BLOCK_BYTES * (len(inputs) + len(folders))
        self._disk_bytes = taken + self._settings.sandbox_disk_bytes
        self._held: dict[str, StoredFile] = {}
        self.listed: dict[str, Stat] = {}

    @property
    def unkept(self) -> dict[str, Stat]:
        """The regular files that only the sandbox has."""
        return {path: found for path, found in self.listed.items() if path not in self._held and found.is_file}

    async def update(self, wanted: Mapping[str, StoredFile]) -> None:
        """Make the sandbox hold these stored files, and no others."""
        gone = [path for path in self._held if path not in wanted]
        stale = [path for path, file in wanted.items() if not _is_same(self._held.get(path), file)]
        stale.sort(key=lambda path: wanted[path].sha256)  # so that an input's two copies are read once
        await self.sandbox.remove(gone)
        self._held = dict(wanted)
        for batch in in_batches(stale, lambda path: wanted[path].size):
            await self.sandbox.write(await load(self._files, {path: wanted[path] for path in batch}))
        if any(is_in(path, *WRITABLE) for path in (*gone, *stale)):
            self.listed = await self.sandbox.listing()

    async def remove(self, path: str) -> None:
        """Remove a file or a folder, with what only the sandbox has in it."""
        await self.sandbox.remove([path])
        self.listed = {each: found for each, found in self.listed.items() if not is_in(each, path)}
        self._held = {each: file for each, file in self._held.items() if not is_in(each, path)}

    async def run(self, command: str, seconds: float | None = None) -> Outcome:
        limit = self._settings.sandbox_seconds
        return await self.sandbox.run(command, min(seconds or limit, limit), self._disk_bytes)

    async def collect(self, room: int) -> Collected:
        """Store the contents that have changed. Raises `TooMuch` for a full disk, or over `room` new files."""
        listed = await self.sandbox.listing()
        if sum(found.disk_bytes for found in listed.values()) > self._disk_bytes:
            raise TooMuch(limits.disk_limit(self._settings))
        touched = [path for path, found in listed.items() if found != self.listed.get(path) and found.kind != "folder"]
        new = [path for path in touched if path not in self._held and not kept_files.is_temporary(path)]
        new = sorted(set(new) - await self._ignored(new, listed))
        if len(new) > room:
            raise TooMuch(f"{kept_files.MOST_FILES:,} new or changed files")
        candidates = [*(path for path in touched if path in self._held), *new]
        reasons = {path: why for path in candidates if (why := kept_files.reason_not_kept(path, listed[path]))}
        changes: Changes = {path: None for path in reasons if path in self._held}
        was_there = (path for path in self.listed if path in self._held)
        changes |= {path: None for path in was_there if path not in listed or not listed[path].is_file}
        for path in changes:
            del self._held[path]
        changes |= await self._store([path for path in candidates if path not in reasons], listed)
        self.listed = listed
        return Collected(changes, kept_files.notes_on(reasons))

    async def _store(self, paths: list[str], listed: Mapping[str, Stat]) -> Changes:
        changes: Changes = {}
        for batch in in_batches(paths, lambda path: listed[path].size):
            contents = zip(batch, await self.sandbox.read(batch), strict=True)
            read = {path: File(content, listed[path].kind == "executable") for path, content in contents}
            differing = await asyncio.to_thread(self._differing, read)
            for path, file in (await store(self._files, differing)).items():
                changes[path], self._held[path] = file, StoredFile.of_workspace(file)
        return changes

    def _differing(self, read: Mapping[str, File]) -> dict[str, File]:
        held = {path: self._held[path].version for path in read if path in self._held}
        return {
            path: file
            for path, file in read.items()
            if path not in held or held[path] != (sha256(file.content).hexdigest(), file.executable)
        }

    async def _ignored(self, paths: list[str], listed: Mapping[str, Stat]) -> set[str]:
        prefix = f"{WORKSPACE}/"
        if not (names := [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]):
            return set()
        rules = [
            path
            for path, found in listed.items()
            if path.endswith("/.gitignore") and path.startswith(prefix) and found.size <= RULES_BYTES
            if not kept_files.is_temporary(path) and not kept_files.reason_not_kept(path, found)
        ]
        if not rules:
            return set()
        contents = dict(zip((path.removeprefix(prefix) for path in rules), await self.sandbox.read(rules), strict=True))
        return {prefix + name for name in await asyncio.to_thread(git.ignored, names, contents)}


def _is_same(held: StoredFile | None, wanted: StoredFile) -> bool:
    return held is wanted or (held is not None and held.version == wanted.version)
