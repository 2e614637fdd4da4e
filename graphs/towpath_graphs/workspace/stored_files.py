"""Which stored file belongs at each path of a sandbox, and their contents."""

import asyncio
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from towpath.models.result import FileInfo
from towpath_graphs.sandbox.base import INPUTS, WORKSPACE, File
from towpath_store.files.blobs import Blob, Content
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.workspace_record import WorkspaceFile, WorkspaceRecord

BATCH_BYTES, BATCH_FILES = 16 * 2**20, 500


class StoredFile(NamedTuple):
    """`source` is a blob, or the path of a file that is stored with the job."""

    sha256: str
    size: int
    executable: bool
    source: Blob | str

    @classmethod
    def of_job(cls, info: FileInfo, blob: Blob | None = None) -> "StoredFile":
        return cls(info.sha256, info.size, False, blob or info.path)

    @classmethod
    def of_workspace(cls, file: WorkspaceFile) -> "StoredFile":
        return cls(file.blob.sha256, file.blob.size, file.executable, file.blob)

    @property
    def version(self) -> tuple[str, bool]:
        return self.sha256, self.executable


async def stored_inputs(files: JobFiles, share: Collection[str] | None = None) -> dict[str, StoredFile]:
    """The originals of a job's inputs, or of a task's share of them, by name."""
    found = {each.path: StoredFile.of_job(each.info, each.original) for each in await files.inputs.all()}
    if not found:  # format 1 has no blobs
        found = {info.path: StoredFile.of_job(info) for info in await files.listing(JobPath.INPUTS)}
    inputs = {JobPath.input_name(path): file for path, file in found.items()}
    return inputs if share is None else {name: inputs[name] for name in share if name in inputs}


def starting_files(inputs: Mapping[str, StoredFile]) -> dict[str, StoredFile]:
    return {f"{folder}/{name}": file for folder in (INPUTS, WORKSPACE) for name, file in inputs.items()}


def with_changes(files: Mapping[str, StoredFile], record: WorkspaceRecord) -> dict[str, StoredFile]:
    unchanged = {path: file for path, file in files.items() if path not in record.files}
    return unchanged | {path: StoredFile.of_workspace(file) for path, file in record.files.items() if file}


async def load(files: JobFiles, wanted: Mapping[str, StoredFile]) -> dict[str, File]:
    """Each content is read once. A file that another task has replaced or removed since it was listed is left out."""
    sources = {file.source for file in wanted.values()}
    blobs = [source for source in sources if isinstance(source, Blob)]
    contents: dict[Blob | str, bytes] = dict(zip(blobs, await files.blobs.read_many(blobs), strict=True))
    for path in (source for source in sources if isinstance(source, str)):
        try:
            contents[path] = b"".join([chunk async for chunk in files.chunks(path)])
        except FileNotFoundError:
            if not JobPath.is_task_file(path):
                raise
    return {at: File(contents[file.source], file.executable) for at, file in wanted.items() if file.source in contents}


async def store(files: JobFiles, given: Mapping[str, File]) -> dict[str, WorkspaceFile]:
    contents = await asyncio.to_thread(lambda: [Content.of(file.content) for file in given.values()])
    blobs = dict(zip(given, await files.blobs.put(contents), strict=True))
    return {path: WorkspaceFile(blobs[path], file.executable) for path, file in given.items()}


def in_batches(paths: Collection[str], size_of: Callable[[str], int]) -> Iterator[list[str]]:
    """A few megabytes, or one large file, at a time."""
    batch: list[str] = []
    size = 0
    for path in paths:
        if batch and (size + size_of(path) > BATCH_BYTES or len(batch) == BATCH_FILES):
            yield batch
            batch, size = [], 0
        batch.append(path)
        size += size_of(path)
    if batch:
        yield batch
