"""A job's files in the store, under the paths of the files API: `inputs/...`, `tasks/<id>/...` and `outputs/...`.

Contents are read by key and never searched. Inputs are listed in one manifest. Each written file has a card of
its own, so writers share no item. A ledger names contents before they are stored, so that `erase` finds those of
a write that never finished.
"""

import asyncio
import io
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO, NamedTuple, TypeVar
from uuid import uuid4

from towpath.models.result import FileInfo
from towpath.paths import check_tree, clean_path
from towpath_store.files.chunks import CHUNK_BYTES, FORMAT, FileHeader, Item, chunk_stream, chunk_text, key_of, unpack
from towpath_store.kv import KeyValueStore, Namespace, Value
from towpath_store.namespaces import JobKey

INPUTS = "inputs"
BATCH = 32
"""Items in one call to the store, which is 8 MiB at most."""

T = TypeVar("T")


class Upload(NamedTuple):
    """An input on its way in. `path` is not yet under `inputs/`. What `open` returns is read once and closed."""

    path: str
    open: Callable[[], BinaryIO]


class JobFiles:
    """The files of one job. Inputs have one writer at a time; written files may have any number."""

    def __init__(self, store: KeyValueStore, job_key: JobKey) -> None:
        self._kv = store
        self._manifest = job_key.part("files", "manifest")
        self._cards = job_key.part("files", "cards")
        self._data = job_key.part("files", "data")
        self._ledger = job_key.part("files", "ledger")

    async def store_inputs(self, uploads: Iterable[Upload]) -> list[FileInfo]:
        """Add inputs. A bad or repeated path raises `ValueError` before anything is stored."""
        uploads = list(uploads)
        known = await self._inputs()
        paths = await asyncio.to_thread(new_input_paths, [upload.path for upload in uploads], known)
        added = await self._store(_cut_uploads(paths, uploads))
        await self._list_inputs([*known, *added])
        return added

    async def copy_from(self, other: "JobFiles", paths: Mapping[str, str]) -> list[FileInfo]:
        """Add files of another job as inputs. `paths` maps its paths to new ones, spelled as for an `Upload`."""
        known = await self._inputs()
        targets = await asyncio.to_thread(new_input_paths, list(paths.values()), known)
        added = []
        for batch in _batches(list(zip(paths, targets, strict=True))):
            copies: dict[str, Value] = {}
            for (source, target), body in zip(batch, await other._bodies([pair[0] for pair in batch]), strict=True):
                if body is None:
                    raise ValueError(f"the earlier job has no file {source!r}")
                info = body.info.model_copy(update={"path": target})
                copy = body.model_copy(update={"info": info, "version": uuid4().hex})
                for old, new in zip(_batches(body.keys()), _batches(copy.keys()), strict=True):
                    await self._put(dict(zip(new, await other._pieces(source, old), strict=True)))
                copies[key_of(target)] = copy.model_dump(mode="json")
                added.append(info)
            await self._put(copies)
        await self._list_inputs([*known, *added])
        return added

    async def listing(self, folder: str = "") -> list[FileInfo]:
        """The files in a folder at any depth, sorted by path. No contents are loaded."""
        parts = [part for part in folder.split("/") if part]
        found = await self._inputs() if parts[:1] in ([], [INPUTS]) else []
        if parts[:1] != [INPUTS]:
            cards = await self._kv.search(self._cards_in(parts))
            found += [FileInfo.model_validate(card) for card in cards.values()]
        prefix = "".join(f"{part}/" for part in parts)
        return sorted((info for info in found if info.path.startswith(prefix)), key=lambda info: info.path)

    async def info(self, path: str) -> FileInfo | None:
        """What is known of a file, or None if there is no such file."""
        [body] = await self._bodies([path])
        return body.info if body else None

    async def text(self, path: str) -> str | None:
        """A file's text with plain line feeds, or None if it is missing or cannot be read as text."""
        return (await self.texts([path])).get(path)

    async def texts(self, paths: Iterable[str]) -> dict[str, str]:
        """The texts of those of the files that have one, by path."""
        return {path: text async for batch in self.text_batches(paths) for path, text in batch.items()}

    async def text_batches(self, paths: Iterable[str]) -> AsyncIterator[dict[str, str]]:
        """As `texts`, a few megabytes or one large file at a time."""
        for batch in _batches(list(paths)):
            small: dict[str, str] = {}
            for path, body in zip(batch, await self._bodies(batch), strict=True):
                if body is None or body.text is None:
                    continue
                text = b"".join([piece async for piece in self._read(body, body.text)]).decode()
                if len(text) > CHUNK_BYTES:
                    yield {**small, path: text}
                    small = {}
                else:
                    small[path] = text
            yield small

    async def chunks(self, path: str) -> AsyncIterator[bytes]:
        """A file's original, byte for byte. Raises `FileNotFoundError` if there is no such file."""
        [body] = await self._bodies([path])
        if body is None:
            raise FileNotFoundError(f"the job has no file {path!r}")
        async for piece in self._read(body, body.original):
            yield piece

    async def write(self, path: str, content: bytes | str) -> FileInfo:
        """Create or replace a file in `tasks/<id>/` or `outputs/`. A small one costs two puts and no read."""
        path = clean_path(path)
        folders = path.split("/")[:-1]
        if folders[:1] != ["outputs"] and (folders[:1] != ["tasks"] or len(folders) < 2):
            raise ValueError(f"the path {path!r} is in neither outputs/ nor tasks/<id>/")
        items = await asyncio.to_thread(_cut_content, path, content)
        key, body = items.pop()
        # A small write does not look for the pieces of a large file that it replaces. The ledger has them.
        [old] = await self._bodies([path]) if items else [None]
        for batch in _batches(items):
            await self._put(dict(batch))
        await self._kv.put(self._data, key, body)
        await self._kv.put(self._cards_in(folders), key, body["info"])
        if old:
            await self._drop(old.keys())
        return FileInfo.model_validate(body["info"])

    async def remove(self, path: str) -> None:
        """Remove a file, if it is there."""
        [body] = await self._bodies([path])
        if body is None:
            return
        path = body.info.path
        if path.startswith(f"{INPUTS}/"):
            await self._list_inputs([info for info in await self._inputs() if info.path != path])
        else:
            await self._kv.delete(self._cards_in(path.split("/")[:-1]), [key_of(path)])
        await self._drop([key_of(path), *body.keys()])

    async def put_derived(self, values: Mapping[str, Value]) -> None:
        """Keep values that were worked out from the files, such as an index. They are erased with them."""
        for names in _batches(list(values)):
            await self._put({f"derived-{name}": values[name] for name in names})

    async def get_derived(self, names: Sequence[str]) -> list[Value | None]:
        """What `remember` was given under these names."""
        return await self._kv.get_many(self._data, [f"derived-{name}" for name in names])

    async def erase(self) -> None:
        """Remove every item of the files. If this is interrupted, calling it again finishes the work."""
        await self._kv.delete(self._manifest, [INPUTS])
        cards = await self._kv.search(self._cards)
        ledger = await self._kv.search(self._ledger)
        await self._drop([*cards, *(key for line in ledger.values() for key in line["keys"])])
        # What is left are the bodies of writes that stopped just short of their card.
        await self._drop(list(await self._kv.search(self._data)))
        folders: dict[Namespace, list[str]] = {self._ledger: list(ledger)}
        for key, card in cards.items():
            folders.setdefault(self._cards_in(card["path"].split("/")[:-1]), []).append(key)
        for namespace, keys in folders.items():
            await self._kv.delete(namespace, keys)

    def _cards_in(self, folders: Sequence[str]) -> Namespace:
        """Each task's cards have a namespace of their own, so that listing one task does not read all."""
        return (*self._cards, *map(key_of, folders[: 2 if folders[:1] == ["tasks"] else 1]))

    async def _inputs(self) -> list[FileInfo]:
        manifest = await self._kv.get(self._manifest, INPUTS)
        return [FileInfo.model_validate(info) for info in manifest["files"]] if manifest else []

    async def _list_inputs(self, inputs: Iterable[FileInfo]) -> None:
        listed = [info.model_dump(exclude_none=True) for info in inputs]
        await self._kv.put(self._manifest, INPUTS, {"format": FORMAT, "files": listed})

    async def _store(self, items: Iterator[Item]) -> list[FileInfo]:
        stored = []
        while batch := await asyncio.to_thread(_take, items):
            await self._put(batch)
            stored += [FileInfo.model_validate(value["info"]) for value in batch.values() if "info" in value]
        return stored

    async def _put(self, values: Mapping[str, Value]) -> None:
        await self._kv.put(self._ledger, uuid4().hex, {"keys": list(values)})
        await self._kv.put_many(self._data, values)

    async def _drop(self, keys: Sequence[str]) -> None:
        for batch in _batches(keys, 500):
            await self._kv.delete(self._data, batch)

    async def _bodies(self, paths: Sequence[str]) -> list[FileHeader | None]:
        values = await self._kv.get_many(self._data, [_key_of_any(path) for path in paths])
        return [FileHeader.model_validate(value) if value else None for value in values]

    async def _pieces(self, path: str, keys: Sequence[str]) -> list[Value]:
        pieces = [piece for piece in await self._kv.get_many(self._data, keys) if piece is not None]
        if len(pieces) < len(keys):
            raise FileNotFoundError(f"the file {path!r} was replaced or removed while it was being read")
        return pieces

    async def _read(self, body: FileHeader, span: tuple[int, int]) -> AsyncIterator[bytes]:
        if span[0] == 0:
            yield unpack(body.first)
        for keys in _batches(body.keys(span), 8):
            for piece in await self._pieces(body.info.path, keys):
                yield unpack(piece)


def _key_of_any(path: str) -> str:
    try:
        return key_of(clean_path(path))
    except ValueError:
        return key_of("")  # No file has this key.


def new_input_paths(paths: Sequence[str], known: Sequence[FileInfo] = ()) -> list[str]:
    """The paths under `inputs/`. Raises `ValueError` unless they can all be stored beside those that are `known`."""
    taken = {info.path for info in known}
    cleaned = [clean_path(f"{INPUTS}/{clean_path(path)}") for path in paths]
    for path in cleaned:
        if path in taken:
            raise ValueError(f"two inputs have the path {path.removeprefix(f'{INPUTS}/')!r}")
        taken.add(path)
    check_tree([path.removeprefix(f"{INPUTS}/") for path in taken])
    return cleaned


def _cut_uploads(paths: Sequence[str], uploads: Sequence[Upload]) -> Iterator[Item]:
    for path, upload in zip(paths, uploads, strict=True):
        with upload.open() as stream:
            yield from chunk_stream(path, stream)


def _cut_content(path: str, content: bytes | str) -> list[Item]:
    return list(chunk_text(path, content) if isinstance(content, str) else chunk_stream(path, io.BytesIO(content)))


def _take(items: Iterator[Item]) -> dict[str, Value]:
    return dict(item for _, item in zip(range(BATCH), items, strict=False))


def _batches(things: Sequence[T], size: int = BATCH) -> Iterator[Sequence[T]]:
    return (things[start : start + size] for start in range(0, len(things), size))
