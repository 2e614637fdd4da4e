"""The originals of a schedule's files, which it holds in its owner's blobs."""

from collections.abc import Sequence
from contextlib import suppress

from towpath_store.files.blobs import BlobStore, Content
from towpath_store.kv import KeyValueStore
from towpath_store.namespaces import owner_label, schedules_of
from towpath_store.reading import needs_reader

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
    """The files that the schedule shows in `job.inputs`: plain UTF-8, which encodes to the same bytes again."""
    texts, room = {}, INLINE_BYTES
    for name, content in contents:
        if content.size <= room:
            with content.open() as stream, suppress(UnicodeDecodeError):
                if not needs_reader(name, data := stream.read()):
                    texts[name], room = data.decode(), room - content.size
    return texts
