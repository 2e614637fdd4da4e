"""The originals of a schedule's files, which it holds in its owner's blobs."""

from collections.abc import Sequence

from towpath_store.files.blobs import BlobStore, Content
from towpath_store.kv import KeyValueStore
from towpath_store.namespaces import owner_label, schedules_of
from towpath_store.reading import needs_reader, read_text

INLINE_BYTES = 256 * 1024


def holder_of(schedule_id: str) -> str:
    return f"schedule-{schedule_id}"


def blobs_of(store: KeyValueStore, owner: str, schedule_id: str) -> BlobStore:
    return BlobStore(store, owner_label(owner), holder_of(schedule_id))


async def erase_schedule(store: KeyValueStore, owner: str, schedule_id: str) -> None:
    """The record goes last, so that the scheduler finishes what a crash interrupts."""
    await blobs_of(store, owner, schedule_id).release()
    await store.delete(schedules_of(owner), [schedule_id])


def short_texts(contents: Sequence[tuple[str, Content]]) -> dict[str, str]:
    """The texts that the schedule shows in `job.inputs`: those of short files that need no reader."""
    texts, room = {}, INLINE_BYTES
    for name, content in contents:
        if content.size <= room:
            with content.open() as stream:
                data = stream.read()
            if not needs_reader(name, data) and (text := read_text(data, path=name).text) is not None:
                texts[name], room = text, room - content.size
    return texts
