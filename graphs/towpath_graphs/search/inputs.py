"""Searches a job's inputs. Their index is built once, and the owner's jobs with the same inputs share it.

The index is derived from a blob that lists the inputs. Only jobs that have all those inputs hold that blob, so the
index goes when the last of them is deleted, and none of a deleted file's text stays behind.
"""

import asyncio
import json
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from cachetools import TTLCache

from towpath.models.result import Passage
from towpath_graphs.search.index import VERSION, Batch, PassageIndex
from towpath_store.files.blobs import Blob, Content
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.files.text import with_plain_newlines
from towpath_store.job_record import PREVIOUS

NAME = f"index-{VERSION}"
BATCH_CHARS = 3_000_000
CACHE_BYTES, CACHE_SECONDS = 256 * 2**20, 600
PREVIOUS_BYTES = 2**20
"""A follow-up adds the earlier result to the inputs. Up to this size it is kept out of the shared index."""

Report = Callable[[str], Awaitable[None]]
T = TypeVar("T")

_loaded: TTLCache[str, tuple[PassageIndex, int]] = TTLCache(
    CACHE_BYTES, CACHE_SECONDS, getsizeof=lambda entry: min(entry[1], CACHE_BYTES)
)
_loaded_lock = threading.Lock()
_loading: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, str], asyncio.Lock] = WeakValueDictionary()


class _Text(NamedTuple):
    id: str
    size: int


async def _silent(_: str) -> None:
    pass


async def search_inputs(
    files: JobFiles, question: str, names: Collection[str] | None, count: int, report: Report = _silent
) -> list[Passage]:
    """The best passages of the inputs with these names, or of all."""
    texts = await _input_texts(files)
    if names is None:
        names = [JobPath.input_name(path) for path in texts]
    apart = {path: text.size for path, text in texts.items() if path.startswith(JobPath.input(PREVIOUS))}
    apart = apart if sum(apart.values()) <= PREVIOUS_BYTES else {}
    await report("waiting for the index")
    index = await _index_of(files, {path: text.id for path, text in texts.items() if path not in apart}, report)
    await report(f"searching {len(names):,} file{'s' * (len(names) != 1)}")
    extra = await asyncio.to_thread(Batch.of, _by_name(await files.texts(apart))) if apart else None
    hits = await asyncio.to_thread(index.search, question, names, count, extra)
    readings = _by_name(await files.readings({JobPath.input(hit.name) for hit in hits}))
    return [
        Passage(
            path=name,
            line=line,
            quote=(readings[name].text or "")[start:end],
            page=readings[name].page_of(line),
            score=score,
        )
        for name, line, start, end, score in hits
    ]


def state_texts(files: Mapping[str, Any]) -> dict[str, str]:
    """The texts in a graph's `files` state, which is where a worker outside a job has its inputs."""
    return {
        path: with_plain_newlines(file["content"])
        for path, file in sorted(files.items())
        if file and file.get("encoding") != "base64"
    }


def search_texts(texts: Mapping[str, str], question: str, count: int) -> list[Passage]:
    """As `search_inputs`, with an index that is not kept. This blocks."""
    hits = PassageIndex().search(question, texts, count, Batch.of(texts))
    return [
        Passage(path=name, line=line, quote=texts[name][start:end], score=score)
        for name, line, start, end, score in hits
    ]


async def _input_texts(files: JobFiles) -> dict[str, _Text]:
    """Each input that has a text, by path. One of format 1 has no blob for it, and its text never changes."""
    if inputs := await files.inputs.all():
        return {file.path: _Text(file.text.sha256, file.text.size) for file in inputs if file.text}
    listing = await files.listing(JobPath.INPUTS)
    return {info.path: _Text(f"format 1 {info.sha256}", info.size) for info in listing if not info.problem}


async def _index_of(files: JobFiles, text_ids: Mapping[str, str], report: Report) -> PassageIndex:
    listed = Content.of(json.dumps(text_ids, sort_keys=True).encode())
    # Two processes may both build it. They store the same passages.
    async with _loading.setdefault((asyncio.get_running_loop(), listed.sha256), asyncio.Lock()):
        [source] = await files.blobs.put([listed])
        with _loaded_lock:
            entry = _loaded.get(source.id)
        entry = entry or await _load(files, source) or await _build(files, source, sorted(text_ids), report)
        with _loaded_lock:
            _loaded[source.id] = entry
    return entry[0]


async def _load(files: JobFiles, source: Blob) -> tuple[PassageIndex, int] | None:
    if (stored := await files.blobs.get_derived(source, NAME)) is None:
        return None
    return await asyncio.to_thread(PassageIndex, await files.blobs.read(stored.blob)), stored.blob.size


async def _build(files: JobFiles, source: Blob, paths: Collection[str], report: Report) -> tuple[PassageIndex, int]:
    """SQLite indexes one batch while Python cuts the next."""
    index, batch, done = await asyncio.to_thread(PassageIndex), Batch(), 0
    async for texts in _text_batches(files, paths):
        batch, _ = await asyncio.gather(asyncio.to_thread(Batch.of, texts), asyncio.to_thread(index.add, batch))
        done += len(texts)
        await report(f"indexing: {done:,} of {len(paths):,} files")
    await asyncio.to_thread(index.add, batch)
    content = await asyncio.to_thread(lambda: Content.of(index.serialize()))
    await files.blobs.put_derived(source, NAME, content)
    return index, content.size


async def _text_batches(files: JobFiles, paths: Collection[str]) -> AsyncIterator[dict[str, str]]:
    texts: dict[str, str] = {}
    async for some in files.text_batches(paths):
        texts |= _by_name(some)
        if sum(map(len, texts.values())) >= BATCH_CHARS:
            yield texts
            texts = {}
    yield texts


def _by_name(by_path: Mapping[str, T]) -> dict[str, T]:
    return {JobPath.input_name(path): value for path, value in by_path.items()}
