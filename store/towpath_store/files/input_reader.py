"""Reads a job's inputs, and makes inputs of the files inside its archives and messages."""

import asyncio
from collections.abc import Sequence
from pathlib import PurePosixPath

from towpath_store.files.blobs import Blob, BlobStore, Content
from towpath_store.files.input_index import InputFile
from towpath_store.files.reading_cache import ReadingCache
from towpath_store.reading import Reading, ReadWarning
from towpath_store.reading.result import MEMBERS_SUFFIX
from towpath_store.reading.settings import size_in_words
from towpath_store.reading.tree import Allowance

PATH_TAKEN = f"Not unpacked, as other inputs have the folder that ends in {MEMBERS_SUFFIX}."


class InputReader:
    """One reading of one job's inputs. It stores blobs, and leaves the job's index of inputs to its caller.

    `most_files` counts inputs and members together. `most_bytes` is for the members and the texts of documents.
    """

    def __init__(
        self, cache: ReadingCache, blobs: BlobStore, *, most_files: int = 20_000, most_bytes: int = 2**30
    ) -> None:
        self.done = self.total = 0
        self._cache, self._blobs = cache, blobs
        self._most_files, self._most_bytes = most_files, most_bytes
        self._files = self._bytes = 0
        self._taken: set[str] = set()
        self._width = asyncio.Semaphore(max(cache.pool.processes - 1, 1))  # one process is left for other jobs
        self._read: list[InputFile] = []

    async def read(self, unread: Sequence[InputFile], others: Sequence[InputFile] = ()) -> list[InputFile]:
        """`unread` as read, with their members. `others` are the job's remaining inputs."""
        self.total, self._files = len(unread), len(unread) + len(others)
        self._taken = await asyncio.to_thread(_paths_and_folders, [*unread, *others])
        async with asyncio.TaskGroup() as group:
            for file in unread:
                await self._width.acquire()
                group.create_task(self._read_tree(file, Allowance(self._cache.pool.settings), 0))
        return self._read

    async def _read_tree(self, file: InputFile, allowance: Allowance, depth: int) -> None:
        """Its caller has taken a place in `_width` for it."""
        try:
            members = await self._read_file(file, allowance, depth)
        finally:
            self._width.release()
        self.done, self.total = self.done + 1, self.total + len(members)
        async with asyncio.TaskGroup() as group:
            for member in members:
                await self._width.acquire()
                group.create_task(self._read_tree(member, allowance, depth + 1))

    async def _read_file(self, file: InputFile, allowance: Allowance, depth: int) -> list[InputFile]:
        if self._bytes > self._most_bytes:
            self._read.append(file.read_as(None, Reading(None, (self._job_is_full("read"),)).to_json()))
            return []
        async with self._cache.read(self._blobs, file.path, file.original) as (text, details, members):
            file, sizes = file.read_as(text, details), {path: each.size for path, each in members.items()}
            self._bytes += text.size if text and text != file.original else 0
            if warning := self._refusal(file, allowance, depth, sizes):
                file, refused = file.with_warning(warning), set(warning.names)
                members = {path: each for path, each in members.items() if path not in refused}
            self._files += len(members)
            self._bytes += sum(each.size for each in members.values())
            stored = await self._stored(members)
        self._read.append(file)
        return [
            InputFile(path=f"{file.path}{MEMBERS_SUFFIX}/{path}", original=blob, container=file.path, unread=True)
            for path, blob in stored.items()
        ]

    def _refusal(self, file: InputFile, allowance: Allowance, depth: int, sizes: dict[str, int]) -> ReadWarning | None:
        if not sizes:
            return None
        if file.path + MEMBERS_SUFFIX in self._taken:
            return ReadWarning("attachment", PATH_TAKEN, names=tuple(sizes))
        if self._files + len(sizes) > self._most_files or self._bytes + sum(sizes.values()) > self._most_bytes:
            return self._job_is_full("unpacked", tuple(sizes))
        return allowance.take(file.path, depth, sizes)

    def _job_is_full(self, verb: str, names: tuple[str, ...] = ()) -> ReadWarning:
        limits = (
            f"{self._most_files:,} files (TOWPATH_MAX_FILES) and {size_in_words(self._most_bytes)} of text and "
            "unpacked files (TOWPATH_MAX_UPLOAD_BYTES)"
        )
        return ReadWarning("too_large", f"Not {verb}, as a job's documents may give {limits}.", names=names)

    async def _stored(self, members: dict[str, Blob | Content]) -> dict[str, Blob]:
        new = {path: each for path, each in members.items() if isinstance(each, Content)}
        stored = dict(zip(new, await self._blobs.put(list(new.values())), strict=True))
        return {path: each if isinstance(each, Blob) else stored[path] for path, each in members.items()}


def _paths_and_folders(files: Sequence[InputFile]) -> set[str]:
    return {str(each) for file in files for each in (file.path, *PurePosixPath(file.path).parents)}
