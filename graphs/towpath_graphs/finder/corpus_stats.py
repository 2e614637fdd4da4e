"""One census for a whole job: the first task that needs it takes it, and the others read their terms from it."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from weakref import WeakValueDictionary
from zlib import crc32

from towpath_graphs.finder.ranking import CorpusStats
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.kv import Value
from towpath_store.namespaces import JobKey

NAME = "census-1"
"""Change the number whenever passages or terms come out differently."""

TERMS_A_SHARD = 2000

Texts = AsyncIterator[dict[str, str]]
Report = Callable[[str], Awaitable[None]]

_takers: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, JobKey], asyncio.Lock] = WeakValueDictionary()


async def input_texts(files: JobFiles, paths: Sequence[str], doing: str, report: Report) -> Texts:
    """The texts of inputs in batches, by their paths as submitted, with a word on how far it has come."""
    done = 0
    await report(f"{doing} {len(paths):,} files" if len(paths) != 1 else f"{doing} {paths[0]}")
    async for batch in files.text_batches(JobPath.input(path) for path in paths):
        yield {JobPath.input_name(path): text for path, text in batch.items()}
        done += len(batch)
        await report(f"{doing}: {done:,} of {len(paths):,} files")


async def input_paths(files: JobFiles) -> list[str]:
    """The paths of all inputs, as submitted."""
    return [JobPath.input_name(info.path) for info in await files.listing(JobPath.INPUTS)]


async def job_corpus_stats(files: JobFiles, job_key: JobKey, question: Sequence[str], report: Report) -> CorpusStats:
    """The census of all the job's inputs, as far as the question's terms go."""
    [totals] = await files.get_derived([NAME])
    if totals is None:
        await report("waiting for the index")
        # Tasks in two processes may both take it. They store the same values.
        async with _takers.setdefault((asyncio.get_running_loop(), job_key), asyncio.Lock()):
            totals = (await files.get_derived([NAME]))[0] or await _take(files, report)
    shards = await files.get_derived(sorted({_shard(term, totals["shards"]) for term in question}))
    holding = Counter({term: shard[term] for shard in shards if shard for term in question if term in shard})
    return CorpusStats(totals["passages"], totals["length"], holding)


async def _take(files: JobFiles, report: Report) -> Value:
    stats = CorpusStats()
    async for texts in input_texts(files, await input_paths(files), "indexing", report):
        await asyncio.to_thread(stats.count, texts)
    count = len(stats.document_frequency) // TERMS_A_SHARD + 1
    await files.put_derived(await asyncio.to_thread(_sharded, stats, count))
    totals = {"passages": stats.passages, "length": stats.length, "shards": count}
    await files.put_derived({NAME: totals})
    return totals


def _sharded(stats: CorpusStats, count: int) -> dict[str, Value]:
    shards: dict[str, Value] = {}
    for term, holding in stats.document_frequency.items():
        shards.setdefault(_shard(term, count), {})[term] = holding
    return shards


def _shard(term: str, count: int) -> str:
    return f"{NAME}-{crc32(term.encode()) % count}"
