"""The list of a job's inputs, which leads from each path to its blobs."""

from collections.abc import Collection, Iterable
from typing import Any

from pydantic import BaseModel, Field

from towpath.models.result import FileInfo
from towpath_store.files.blobs import Blob
from towpath_store.files.chunks import key_of
from towpath_store.kv import KeyValueStore, Namespace

SHARDS = 64


class InputFile(BaseModel):
    """One input. It names the very blob of its text, so its lines stay as they are when the extractor changes."""

    path: str
    original: Blob
    text: Blob | None = None
    problem: str | None = Field(None, description="Why it has no text.")

    @property
    def info(self) -> FileInfo:
        return FileInfo(path=self.path, size=self.original.size, sha256=self.original.sha256, problem=self.problem)


class InputIndex:
    """Inputs are spread over a few items, so that finding one does not load all. It has one writer at a time."""

    def __init__(self, store: KeyValueStore, namespace: Namespace) -> None:
        self._kv = store
        self._namespace = namespace

    async def all(self) -> list[InputFile]:
        shards = await self._kv.search(self._namespace)
        return [InputFile.model_validate(file) for shard in shards.values() for file in shard["files"]]

    async def find(self, paths: Collection[str]) -> dict[str, InputFile]:
        """Those of the paths that are inputs."""
        stored = await self._load(paths)
        return {path: InputFile.model_validate(stored[path]) for path in paths if path in stored}

    async def put(self, files: Collection[InputFile]) -> None:
        """Add inputs, or replace those with the same paths. The job must hold their blobs."""
        stored = await self._load([file.path for file in files])
        stored |= {file.path: file.model_dump(mode="json", exclude_defaults=True) for file in files}
        shards: dict[str, dict[str, Any]] = {}
        for path, file in stored.items():
            shards.setdefault(_shard_of(path), {"files": []})["files"].append(file)
        await self._kv.put_many(self._namespace, shards)

    async def erase(self) -> None:
        await self._kv.delete(self._namespace, list(await self._kv.search(self._namespace)))

    async def _load(self, paths: Iterable[str]) -> dict[str, dict[str, Any]]:
        keys = sorted({_shard_of(path) for path in paths})
        shards = await self._kv.get_many(self._namespace, keys) if keys else []
        return {file["path"]: file for shard in shards if shard for file in shard["files"]}


def _shard_of(path: str) -> str:
    return str(int(key_of(path), 16) % SHARDS)
