"""Where a map's items and answers are stored, and how an owner's later maps find them.

Each job keeps its own copy of every answer in its table, so deleting a job needs no count of who else uses them.
Outside the job there is only a pointer, under the hash of the question.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from uuid import uuid4

from towpath.models.table import Row, TableFormat
from towpath_store.kv import KeyValueStore, Namespace, Value
from towpath_store.map_request import ROWS_FAILED
from towpath_store.namespaces import JobKey, owner_namespace
from towpath_store.outcome import fails_its_rows
from towpath_store.tables.records import Answer, Item, Manifest, Page, batch_id, best_answers, item_task_id, rows_of
from towpath_store.tables.table_writer import table_writer
from towpath_store.task_record import TaskRecord

MAPS, ITEMS, ANSWERS, PARTS = "maps", "items", "answers", "parts"
MANIFEST, DIGESTS, ALL_ANSWERS = "manifest", "digests", "all"
EARLIER_MAPS = 100
"""How many of an owner's maps of one question are searched for answers, the newest first."""
SHORT_DIGEST = 10


class MapStore:
    """One map, named by the id of the thread that runs it. Each page's answers have one writer at a time."""

    def __init__(self, store: KeyValueStore, job_key: JobKey, map_id: str) -> None:
        self.id = map_id
        self._kv, self._job_key = store, job_key
        self._items = job_key.part(ITEMS, map_id)

    async def manifest(self) -> Manifest | None:
        """None until the items have been read and stored."""
        stored = await self._kv.get(self._items, MANIFEST)
        return Manifest.model_validate(stored) if stored else None

    async def create(self, manifest: Manifest, items: Sequence[Item], reused: Mapping[int, Answer]) -> None:
        """The entry that `erase_maps` follows goes first, and the manifest last."""
        await self._kv.put(self._job_key.part(MAPS), self.id, {"question": manifest.question})
        ends = [*manifest.starts[1:], len(items)]
        for number, (start, end) in enumerate(zip(manifest.starts, ends, strict=True)):
            await self.put_items(number, items[start:end], [reused[at] for at in range(start, end) if at in reused])
        await self.put_digests(items)
        pointer = {"job": self._job_key.job, "at": time.time()}
        await self._kv.put(_pointers(self._job_key, manifest.question), self.id, pointer)
        await self.put_manifest(manifest)

    async def put_manifest(self, manifest: Manifest) -> None:
        await self._kv.put(self._items, MANIFEST, manifest.model_dump(mode="json"))

    async def put_items(self, page: int, items: Sequence[Item], reused: Iterable[Answer]) -> None:
        await self._kv.put(self._items, str(page), {"items": list(map(list, items))} | _stored(reused))

    async def put_digests(self, items: Sequence[Item]) -> None:
        """A later map reads this to learn which pages are worth loading."""
        await self._kv.put(self._items, DIGESTS, {"digests": " ".join(item.digest[:SHORT_DIGEST] for item in items)})

    async def page(self, manifest: Manifest, number: int) -> Page:
        """Raises `FileNotFoundError` if the job has been deleted."""
        if (stored := await self._kv.get(self._items, str(number))) is None:
            raise FileNotFoundError("the job was deleted while its rows were being read")
        pieces = await self._kv.search(self._of_page(ANSWERS, number)) if manifest.pending[number] else {}
        start, items = manifest.starts[number], [Item(*item) for item in stored["items"]]
        answers = (Answer.model_validate(each) for piece in (stored, *pieces.values()) for each in piece["answers"])
        current = (each for each in answers if each.digest == items[each.index - start].digest)
        return Page(start, items, best_answers(current))

    async def add_answers(self, page: int, answers: Iterable[Answer]) -> None:
        await self._kv.put(self._of_page(ANSWERS, page), uuid4().hex, _stored(answers))

    async def replace_answers(self, page: int, answers: Iterable[Answer]) -> None:
        """Store all of a page's answers as one item, which is quicker to read and to delete than many."""
        namespace = self._of_page(ANSWERS, page)
        await self._kv.put(namespace, ALL_ANSWERS, _stored(each for each in answers if not each.reused))
        await self._kv.delete(namespace, [key for key in await self._kv.search(namespace) if key != ALL_ANSWERS])
        await _clear(self._kv, self._of_page(PARTS, page))

    async def part(self, page: int, key: str) -> Value | None:
        """What one part of a long item gave. It is kept until the page's answers are replaced."""
        return await self._kv.get(self._of_page(PARTS, page), key)

    async def put_part(self, page: int, key: str, value: Value) -> None:
        await self._kv.put(self._of_page(PARTS, page), key, value)

    async def earlier_answers(self, question: str, digests: Collection[str]) -> dict[str, Answer]:
        """The answers that this owner's other maps have for these items, by digest."""
        pointers = await self._kv.search(_pointers(self._job_key, question))
        found: dict[str, Answer] = {}
        missing = set(digests)
        for map_id in sorted(pointers.keys() - {self.id}, key=lambda each: -pointers[each]["at"])[:EARLIER_MAPS]:
            if not missing:
                break
            earlier = MapStore(self._kv, JobKey(self._job_key.owner, pointers[map_id]["job"]), map_id)
            async for answer in earlier._successes(missing):
                found[answer.digest] = answer
                missing.discard(answer.digest)
        return found

    async def rows(self, manifest: Manifest, number: int, find: Callable[[str], TaskRecord | None]) -> list[Row]:
        """A page's rows. `find` gives a task by its id: once a task has failed, so have its unanswered rows."""
        rows = rows_of(manifest, await self.page(manifest, number))
        batch = find(batch_id(self.id, number))
        for row in (row for row in rows if row.status == "pending"):
            task = batch or find(item_task_id(self.id, row.index))
            if task and task.error and fails_its_rows(task) and task.error.code != ROWS_FAILED:
                row.status, row.error = "failed", task.error.message
        return rows

    async def table(self, manifest: Manifest, kind: TableFormat, find: Callable[[str], TaskRecord | None]) -> bytes:
        """The table as it stands."""
        writer = await asyncio.to_thread(table_writer, manifest, kind)
        for number in range(len(manifest.starts)):
            await asyncio.to_thread(writer.add, await self.rows(manifest, number, find))
        return await asyncio.to_thread(writer.finish)

    async def _successes(self, digests: set[str]) -> AsyncIterator[Answer]:
        listed, manifest = await self._kv.get(self._items, DIGESTS), await self.manifest()
        if not (listed and manifest):
            return
        short = {digest[:SHORT_DIGEST] for digest in digests}
        for number in {manifest.page_of(at) for at, each in enumerate(listed["digests"].split(" ")) if each in short}:
            try:
                page = await self.page(manifest, number)
            except FileNotFoundError:
                return
            for answer in page.answers.values():
                if answer.error is None and answer.digest in digests:
                    yield answer

    def _of_page(self, part: str, page: int) -> Namespace:
        return self._job_key.part(part, self.id, f"{page:06}")

    async def _erase(self) -> None:
        manifest = await self.manifest()
        for number in (number for number, count in enumerate(manifest.pending if manifest else []) if count):
            for part in (ANSWERS, PARTS):
                await _clear(self._kv, self._of_page(part, number))
        await _clear(self._kv, self._items)


async def erase_maps(store: KeyValueStore, job_key: JobKey) -> None:
    """Remove a job's items and answers. If this is interrupted, call it again."""
    for map_id, entry in (await store.search(job_key.part(MAPS))).items():
        await store.delete(_pointers(job_key, entry["question"]), [map_id])
        await MapStore(store, job_key, map_id)._erase()
        await store.delete(job_key.part(MAPS), [map_id])


def _pointers(job_key: JobKey, question: str) -> Namespace:
    return (*owner_namespace(job_key.owner, MAPS), question)


def _stored(answers: Iterable[Answer]) -> Value:
    return {"answers": [answer.model_dump(mode="json", exclude_defaults=True) for answer in answers]}


async def _clear(store: KeyValueStore, namespace: Namespace) -> None:
    if keys := list(await store.search(namespace)):
        await store.delete(namespace, keys)
