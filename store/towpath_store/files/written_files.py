"""The files that are stored with their job: those that agents write, and the inputs of a job of format 1.

Contents are read by key and never searched. Each written file has an index item of its own, so writers share no item.
The keys of contents are listed as pending before they are stored, so that `erase` finds those of a write that never
finished.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from uuid import uuid4

from towpath.models.result import FileInfo
from towpath_store.files.chunks import FileHeader, Item, batches, cut, key_of, unpack, utf8
from towpath_store.files.job_path import JobPath
from towpath_store.files.text import read_written, with_plain_newlines
from towpath_store.kv import KeyValueStore, Namespace, Value
from towpath_store.namespaces import FileNamespaces
from towpath_store.reading import Reading, ReadWarning

MANIFEST_KEY = "inputs"
NO_TEXT = Reading(None, (ReadWarning("unsupported", "It is stored for download, and was not read as text."),))


class WrittenFiles:
    """Any number of writers may use it at once. Every path that it is given is clean."""

    def __init__(self, store: KeyValueStore, namespaces: FileNamespaces) -> None:
        self._kv = store
        self._in = namespaces

    async def listing(self, folders: Sequence[str]) -> list[FileInfo]:
        """At least the written files that are in a folder, which is given by its parts."""
        return [FileInfo.model_validate(info) for info in (await self._kv.search(self._index_of(folders))).values()]

    async def format_1_inputs(self) -> list[FileInfo]:
        manifest = await self._kv.get(self._in.manifest, MANIFEST_KEY)
        return [FileInfo.model_validate(info) for info in manifest["files"]] if manifest else []

    async def headers(self, paths: Sequence[str]) -> dict[str, FileHeader]:
        """The headers of those of the files that exist."""
        values = await self._kv.get_many(self._in.data, [key_of(path) for path in paths]) if paths else []
        return {path: FileHeader.model_validate(value) for path, value in zip(paths, values, strict=True) if value}

    async def chunks(self, header: FileHeader, span: tuple[int, int]) -> AsyncIterator[bytes]:
        """The bytes of a file's text or of its original."""
        if span[0] == 0:
            yield unpack(header.first)
        for keys in batches(header.keys(span), 8):
            for chunk in await self._kv.get_many(self._in.data, keys):
                if chunk is None:
                    raise FileNotFoundError(
                        f"the file {header.info.path!r} was replaced or removed while it was being read"
                    )
                yield unpack(chunk)

    async def read(self, header: FileHeader, span: tuple[int, int]) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(header, span)])

    async def write(self, path: str, content: bytes | str, *, with_text: bool = True) -> FileInfo:
        if isinstance(content, str):
            return await self._store(path, await asyncio.to_thread(_items_of_text, path, content))
        return await self.write_read(path, content, await read_written(path, content) if with_text else NO_TEXT)

    async def write_read(self, path: str, content: bytes, reading: Reading, **info: str) -> FileInfo:
        """Store a file that has been read. `info` adds to its `FileInfo`."""
        items = await asyncio.to_thread(list, cut(path, content, reading))
        items[-1][1]["info"].update(info)
        return await self._store(path, items)

    async def _store(self, path: str, items: list[Item]) -> FileInfo:
        key, header = items.pop()
        # A small write does not look for the chunks of a large file that it replaces. They are listed as pending.
        replaced = await self.headers([path] if items else [])
        for batch in batches(items):
            await self._put(dict(batch))
        await self._kv.put(self._in.data, key, header)
        await self._kv.put(self._index_of(path.split("/")[:-1]), key, header["info"])
        if replaced:
            await self._drop(replaced[path].keys())
        return FileInfo.model_validate(header["info"])

    async def remove(self, path: str) -> None:
        if header := (await self.headers([path])).get(path):
            await self._kv.delete(self._index_of(path.split("/")[:-1]), [key_of(path)])
            await self._drop([key_of(path), *header.keys()])

    async def put_derived(self, values: Mapping[str, Value]) -> None:
        for names in batches(list(values)):
            await self._put({f"derived-{name}": values[name] for name in names})

    async def get_derived(self, names: Sequence[str]) -> list[Value | None]:
        return await self._kv.get_many(self._in.data, [f"derived-{name}" for name in names])

    async def erase(self) -> None:
        await self._kv.delete(self._in.manifest, [MANIFEST_KEY])
        index = await self._kv.search(self._in.index)
        pending = await self._kv.search(self._in.pending)
        await self._drop([*index, *(key for listed in pending.values() for key in listed["keys"])])
        # What is left are the headers of writes that stopped just short of their index item.
        await self._drop(list(await self._kv.search(self._in.data)))
        folders: dict[Namespace, list[str]] = {self._in.pending: list(pending)}
        for key, info in index.items():
            folders.setdefault(self._index_of(info["path"].split("/")[:-1]), []).append(key)
        for namespace, keys in folders.items():
            await self._kv.delete(namespace, keys)

    def _index_of(self, folders: Sequence[str]) -> Namespace:
        """Each task's index items have a namespace of their own, so that listing one task does not read all."""
        return (*self._in.index, *map(key_of, folders[: 2 if folders[:1] == [JobPath.TASKS] else 1]))

    async def _put(self, values: Mapping[str, Value]) -> None:
        await self._kv.put(self._in.pending, uuid4().hex, {"keys": list(values)})
        await self._kv.put_many(self._in.data, values)

    async def _drop(self, keys: Sequence[str]) -> None:
        for batch in batches(keys, 500):
            await self._kv.delete(self._in.data, batch)


def _items_of_text(path: str, text: str) -> list[Item]:
    return list(cut(path, utf8(text), Reading(with_plain_newlines(text), format="text")))
