"""The list of a job's inputs, which leads from each path to its blobs."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field

from towpath.models.result import FileInfo
from towpath_store.files.blobs import Blob
from towpath_store.files.chunks import file_info, key_of
from towpath_store.kv import KeyValueStore, Namespace, Value
from towpath_store.reading import Reading, ReadWarning

SHARDS = 64
UNREAD = "It has not been read yet."


class InputFile(BaseModel):
    """One input. It names the very blob of its text, so its lines stay as they are when the extractor changes."""

    path: str
    original: Blob
    text: Blob | None = None
    reading: Value = Field(default_factory=dict, description="Its pages and warnings, from `Reading.to_json`.")
    unread: bool = False
    container: str | None = Field(None, description="The path of the archive or message that it came from.")

    @property
    def details(self) -> Reading:
        """Its reading, without the text."""
        return Reading.from_json(None, self.reading)

    @property
    def is_unread_but_whole(self) -> bool:
        """Whether it gave no text for a reason that other code may get past, such as its format."""
        kinds = {warning.kind for warning in self.details.warnings}
        return not self.has_content and not self.is_archive and bool(kinds - {"damaged", "encrypted"})

    @property
    def is_archive(self) -> bool:
        """Whether its text only lists the files inside it."""
        return self.text is not None and self.reading.get("format") == "zip"

    @property
    def has_content(self) -> bool:
        return self.text is not None and not self.is_archive

    @property
    def info(self) -> FileInfo:
        size, sha256 = self.original.size, self.original.sha256
        info = file_info(self.path, size, sha256, self.details, has_text=self.text is not None)
        info.container, info.problem = self.container, UNREAD if self.unread else info.problem
        return info

    def read_as(self, text: Blob | None, reading: Value) -> "InputFile":
        return self.model_copy(update={"text": text, "reading": reading, "unread": False})

    def with_warning(self, warning: ReadWarning) -> "InputFile":
        return self.read_as(self.text, replace(self.details, warnings=(*self.details.warnings, warning)).to_json())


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

    async def put_read(self, files: Collection[InputFile]) -> None:
        """As `put`, for what an `InputReader` gave. A file counts as read only once all its members are listed."""
        if members := [file for file in files if file.container]:
            await self.put(members)
        await self.put([file for file in files if not file.container])

    async def remove(self, paths: Collection[str]) -> None:
        """Take inputs off the list. The job still holds their blobs."""
        shards: dict[str, dict[str, Any]] = {_shard_of(path): {"files": []} for path in paths}
        for path, file in (await self._load(paths)).items():
            if path not in paths:
                shards[_shard_of(path)]["files"].append(file)
        await self._kv.put_many(self._namespace, shards)

    async def erase(self) -> None:
        await self._kv.delete(self._namespace, list(await self._kv.search(self._namespace)))

    async def _load(self, paths: Iterable[str]) -> dict[str, dict[str, Any]]:
        keys = sorted({_shard_of(path) for path in paths})
        if len(keys) > SHARDS // 2:  # one search costs less than this many gets
            shards = list(map((await self._kv.search(self._namespace)).get, keys))
        else:
            shards = await self._kv.get_many(self._namespace, keys) if keys else []
        return {file["path"]: file for shard in shards if shard for file in shard["files"]}


def _shard_of(path: str) -> str:
    return str(int(key_of(path), 16) % SHARDS)
