"""Reads each of an owner's contents once, and keeps the reading beside the content."""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple
from weakref import WeakValueDictionary

from towpath_store.files.blobs import Blob, BlobStore, Content
from towpath_store.files.chunks import utf8
from towpath_store.kv import Value
from towpath_store.reading import ReaderPool, Reading, needs_reader, read_text
from towpath_store.reading.formats import suffix_of
from towpath_store.reading.text import too_large


class StoredReading(NamedTuple):
    """A reading whose text is stored. `details` is its `to_json`. Its members may not be stored yet."""

    text: Blob | None
    details: Value
    members: dict[str, Blob | Content]


class ReadingCache:
    """All jobs on one event loop share it. A file is held in memory only while a reader has it."""

    def __init__(self, pool: ReaderPool) -> None:
        self.pool = pool
        self._turns = asyncio.Semaphore(pool.processes)
        self._locks: WeakValueDictionary[tuple[Blob, str], asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def read(self, blobs: BlobStore, path: str, original: Blob) -> AsyncIterator[StoredReading]:
        """The reading of a held blob. Only the suffix of `path` matters. Store its members inside the block."""
        settings = self.pool.settings
        name = f"reading-{settings.version}{suffix_of(path)}"
        async with self._locks.setdefault((original, name), asyncio.Lock()):
            if original.size > settings.file_bytes:
                yield StoredReading(None, too_large(settings).reading.to_json(), {})
            elif known := await _stored(blobs, original, name):
                yield known
            else:
                async with self._turns:
                    reading = await self._read(path, await blobs.read(original))
                    yield await store_reading(blobs, original, name if reading.cacheable else "unfinished", reading)

    async def _read(self, path: str, content: bytes) -> Reading:
        if needs_reader(path, content):
            return await self.pool.read(path, content)
        return await asyncio.to_thread(read_text, content, self.pool.settings, path=path)


async def store_reading(blobs: BlobStore, original: Blob, name: str, reading: Reading) -> StoredReading:
    """Plain text that is its own text stores nothing, since reading it again costs less than looking it up."""
    text, members = await asyncio.to_thread(_contents, reading)
    if reading.format == "text" and text and text.sha256 == original.sha256:
        return StoredReading(original, reading.to_json(), {})
    hashes = {path: content.sha256 for path, content in members.items()}
    details = {"reading": reading.to_json(), "has_text": text is not None, "members": list(hashes.items())}
    stored = await blobs.put_derived(original, name, text or Content(original.sha256, 0, io.BytesIO), details)
    return StoredReading(stored.blob if text else None, reading.to_json(), dict(members))


async def _stored(blobs: BlobStore, original: Blob, name: str) -> StoredReading | None:
    """Members are blobs of their own. If one has been deleted since, the container is read again."""
    if (known := await blobs.get_derived(original, name)) is None:
        return None
    hashes: dict[str, str] = dict(known.details["members"])
    held = await blobs.hold_stored(list(set(hashes.values())))
    if not held.keys() >= set(hashes.values()):
        return None
    text = known.blob if known.details["has_text"] else None
    return StoredReading(text, known.details["reading"], {path: held[sha256] for path, sha256 in hashes.items()})


def _contents(reading: Reading) -> tuple[Content | None, dict[str, Content]]:
    text = None if reading.text is None else Content.of(utf8(reading.text))
    return text, {member.path: Content.of(member.content) for member in reading.members}
