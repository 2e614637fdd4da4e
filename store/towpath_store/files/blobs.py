"""An owner's file contents, each stored once, and the data that is derived from them.

A stored content is a blob. It has an id that is never used again, and a lookup item leads from its SHA-256 to
it. A job has a hold on each blob that it uses. The last holder to release a blob deletes it.

No step needs a lock or an atomic update, because each side writes before it reads:

- To use a blob, store a hold, then check that the lookup item still leads to the blob. If not, store a new blob.
- To delete a blob, remove its lookup item, then check that it still has no hold. If it has one, leave it.

So at least one side sees the other. A holder lists its blobs before it stores anything of them and removes that list
last, so `release` also finds what a crash left half written or half deleted.
"""

import asyncio
import hashlib
import io
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import BinaryIO, NamedTuple

from towpath_store.files.chunks import BATCH, CHUNK_BYTES, batches, key_of, pack, unpack
from towpath_store.kv import KeyValueStore, Value
from towpath_store.namespaces import BlobNamespaces

HASH_CHARS, ID_CHARS = 16, 32
"""A blob's id is the start of its hash, which is the key of its lookup item, and then random digits."""
READ_AHEAD = 8


class Content(NamedTuple):
    """Bytes that are not stored yet. `open` starts from the beginning each time."""

    sha256: str
    size: int
    open: Callable[[], BinaryIO]

    @classmethod
    def of(cls, data: bytes) -> "Content":
        return cls(hashlib.sha256(data).hexdigest(), len(data), partial(io.BytesIO, data))

    @classmethod
    def scan(cls, open_stream: Callable[[], BinaryIO]) -> "Content":
        """Read a stream to its end for its hash. Keep this off the event loop."""
        digest, size = hashlib.sha256(), 0
        with open_stream() as stream:
            while block := stream.read(CHUNK_BYTES):
                digest.update(block)
                size += len(block)
        return cls(digest.hexdigest(), size, open_stream)


class Blob(NamedTuple):
    """Stored bytes, which never change. Records keep this as a list of three."""

    sha256: str
    size: int
    id: str

    @property
    def root_id(self) -> str:
        """The id of the blob whose holds keep this one: its own, or that of the blob which it is derived from."""
        return self.id[:ID_CHARS]

    def chunk_keys(self) -> list[str]:
        return [f"{self.id}:{number}" for number in range(-(-self.size // CHUNK_BYTES))]


class Derived(NamedTuple):
    """What was worked out from a blob: bytes, such as a text or an index, and a small JSON object about them."""

    blob: Blob
    details: Value


class BlobStore:
    """One holder's use of its owner's blobs. `owner` is an `owner_label`, and `holder` is a job's id."""

    def __init__(self, store: KeyValueStore, owner: str, holder: str) -> None:
        self._kv = store
        self._in = BlobNamespaces(owner)
        self._holder = holder

    async def put(self, contents: Sequence[Content]) -> list[Blob]:
        """Hold a blob for each content. Only contents that the owner does not have yet are opened and stored."""
        held: dict[str, Blob] = {}
        for batch in batches(list({content.sha256: content for content in contents}.values())):
            held |= await self._hold_existing([content.sha256 for content in batch])
            held |= await self._create([content for content in batch if content.sha256 not in held])
        return [held[content.sha256] for content in contents]

    async def hold(self, blobs: Iterable[Blob], *, held_by: str) -> None:
        """Hold blobs that another holder of this owner has. Raises `FileNotFoundError` if that has released them."""
        wanted = {blob.root_id for blob in blobs}
        roots = [blob for blob in _listed(await self._kv.search(self._in.held_by(held_by))) if blob.id in wanted]
        kept = set()
        for batch in batches(roots):
            await self._add_holds(batch)
            holds = await asyncio.gather(*(self._kv.get(self._in.holds_on(blob.id), held_by) for blob in batch))
            kept |= {blob.id for blob, hold in zip(batch, holds, strict=True) if hold is not None}
        if kept != wanted:
            raise FileNotFoundError("the files were deleted while they were being taken over")

    async def hold_stored(self, hashes: Sequence[str]) -> dict[str, Blob]:
        """Hold those of the contents that the owner has, and return them by hash."""
        held: dict[str, Blob] = {}
        for batch in batches(hashes):
            held |= await self._hold_existing(batch)
        return held

    async def release(self) -> None:
        """Give up every hold, and delete what nobody else holds. If this is interrupted, call it again."""
        lists = await self._kv.search(self._in.held_by(self._holder))
        for batch in batches(_listed(lists)):
            await _all([self._release(blob) for blob in batch])
        await self._kv.delete(self._in.held_by(self._holder), list(lists))

    async def chunks(self, blob: Blob) -> AsyncIterator[bytes]:
        """A blob's bytes, a part at a time. Raises `FileNotFoundError` if it has been deleted."""
        for keys in batches(blob.chunk_keys(), READ_AHEAD):
            for chunk in await self._chunks(keys):
                yield chunk

    async def read(self, blob: Blob) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(blob)])

    async def read_many(self, blobs: Sequence[Blob]) -> list[bytes]:
        """As `read` for each blob, in fewer calls to the store."""
        keys = [key for blob in blobs for key in blob.chunk_keys()]
        chunks = iter([chunk for batch in batches(keys) for chunk in await self._chunks(batch)])
        return [b"".join(islice(chunks, len(blob.chunk_keys()))) for blob in blobs]

    async def get_derived(self, source: Blob, name: str) -> Derived | None:
        """What any holder last stored under this name for the blob."""
        stored = await self._kv.get(self._in.derived_from(source.root_id), _derived_key(source, name))
        return Derived(Blob(*stored["blob"]), stored["details"]) if stored else None

    async def put_derived(self, source: Blob, name: str, content: Content, details: Value | None = None) -> Derived:
        """Store what was worked out from a held blob. `name` includes the version of the code that did it.

        The new blob stays readable for as long as `source` does, even if the name is stored again. It can be a source
        itself. Raises `FileNotFoundError` if this holder has released `source`.
        """
        namespace, blob = self._in.derived_from(source.root_id), source
        if content.sha256 != source.sha256:
            blob = Blob(content.sha256, content.size, source.root_id + content.sha256[:ID_CHARS])
            await self._kv.put(namespace, blob.id, {"blob": list(blob)})
            await self._write([(blob, content)])
        await self._kv.put(namespace, _derived_key(source, name), {"blob": list(blob), "details": details or {}})
        if await self._kv.get(self._in.holds_on(source.root_id), self._holder) is None:
            # The deletion may have passed already, and taken the first record of these chunks with it.
            await self._kv.put(namespace, secrets.token_hex(16), {"blob": list(blob)})
            await self._delete_if_unused(source)
            raise FileNotFoundError("the file was deleted while it was being read")
        return Derived(blob, details or {})

    async def _hold_existing(self, hashes: Sequence[str]) -> dict[str, Blob]:
        found = await self._look_up(hashes)
        await self._add_holds(found.values())
        # A hold on a blob that has lost its lookup item is not relied on. It goes with the holder's other holds.
        still = await self._look_up(list(found))
        return {sha256: blob for sha256, blob in found.items() if still.get(sha256) == blob}

    async def _create(self, contents: Sequence[Content]) -> dict[str, Blob]:
        blobs = {content.sha256: Blob(content.sha256, content.size, _new_id(content.sha256)) for content in contents}
        await self._add_holds(blobs.values())
        await self._write([(blobs[content.sha256], content) for content in contents])
        if lookups := {blob.id[:HASH_CHARS]: {"blob": list(blob)} for blob in blobs.values()}:
            await self._kv.put_many(self._in.lookup, lookups)
        return blobs

    async def _look_up(self, hashes: Sequence[str]) -> dict[str, Blob]:
        items = await self._kv.get_many(self._in.lookup, [sha256[:HASH_CHARS] for sha256 in hashes]) if hashes else []
        found = [Blob(*item["blob"]) for item in items if item]
        return {blob.sha256: blob for blob in found if blob.sha256 in hashes}

    async def _add_holds(self, blobs: Collection[Blob]) -> None:
        if blobs:
            listed = {"blobs": [list(blob) for blob in blobs]}
            await self._kv.put(self._in.held_by(self._holder), key_of("".join(blob.id for blob in blobs)), listed)
            await _all([self._kv.put(self._in.holds_on(blob.id), self._holder, {"held": 1}) for blob in blobs])

    async def _write(self, contents: Sequence[tuple[Blob, Content]]) -> None:
        items = _chunk_items(contents)
        while contents and (batch := await asyncio.to_thread(lambda: dict(islice(items, BATCH)))):
            await self._kv.put_many(self._in.chunks, batch)

    async def _chunks(self, keys: Sequence[str]) -> list[bytes]:
        chunks = [unpack(chunk) for chunk in await self._kv.get_many(self._in.chunks, keys) if chunk]
        if len(chunks) < len(keys):
            raise FileNotFoundError("the file was deleted while it was being read")
        return chunks

    async def _release(self, blob: Blob) -> None:
        await self._kv.delete(self._in.holds_on(blob.id), [self._holder])
        await self._delete_if_unused(blob)

    async def _delete_if_unused(self, blob: Blob) -> None:
        holds, derived = self._in.holds_on(blob.root_id), self._in.derived_from(blob.root_id)
        if await self._kv.has_items(holds):
            return
        found = await self._kv.get(self._in.lookup, key := blob.id[:HASH_CHARS])
        if found and Blob(*found["blob"]).id == blob.root_id:
            await self._kv.delete(self._in.lookup, [key])
        if await self._kv.has_items(holds):
            return
        await self._kv.delete(self._in.chunks, blob.chunk_keys())
        records = await self._kv.search(derived)
        for each in {Blob(*record["blob"]) for record in records.values()} - {blob}:
            await self._kv.delete(self._in.chunks, each.chunk_keys())
        await self._kv.delete(derived, list(records))


async def _all(calls: Sequence[Awaitable[None]]) -> None:
    """A failure is raised only after every call has ended, so that no write lands after the caller has cleaned up."""
    for outcome in await asyncio.gather(*calls, return_exceptions=True):
        if outcome is not None:
            raise outcome


def _new_id(sha256: str) -> str:
    return sha256[:HASH_CHARS] + secrets.token_hex((ID_CHARS - HASH_CHARS) // 2)


def _derived_key(source: Blob, name: str) -> str:
    return key_of(f"{source.id}/{name}")


def _listed(lists: dict[str, Value]) -> list[Blob]:
    return sorted({Blob(*blob) for listed in lists.values() for blob in listed["blobs"]})


def _chunk_items(contents: Sequence[tuple[Blob, Content]]) -> Iterator[tuple[str, Value]]:
    for blob, content in contents:
        digest = hashlib.sha256()
        with content.open() as stream:
            for key in blob.chunk_keys():
                digest.update(chunk := stream.read(CHUNK_BYTES))
                yield key, pack(chunk)
        if digest.hexdigest() != blob.sha256:
            raise ValueError("a file changed while it was being stored")
