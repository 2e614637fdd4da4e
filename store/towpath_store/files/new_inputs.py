"""Stores contents as inputs. Plain text is read at once, and documents are left for the reader processes."""

import asyncio
from collections.abc import Collection, Mapping

from towpath_store.files.blobs import BlobStore, Content
from towpath_store.files.input_index import InputFile
from towpath_store.files.reading_cache import store_reading
from towpath_store.reading import HEAD_BYTES, Reading, needs_reader, read_text
from towpath_store.reading.formats import format_of
from towpath_store.reading.settings import DEFAULTS


async def new_inputs(blobs: BlobStore, contents: Mapping[str, Content], texts: Collection[str] = ()) -> list[InputFile]:
    """The inputs, by path, ready to be listed. Those in `texts` are text even under a name such as `a.pdf`."""
    added = []
    for (path, content), blob in zip(contents.items(), await blobs.put(list(contents.values())), strict=True):
        file = InputFile(path=path, original=blob, unread=True)
        if reading := await asyncio.to_thread(_plain_reading, path, content, is_text=path in texts):
            stored = await store_reading(blobs, blob, "plain-text", reading)
            file = file.read_as(stored.text, stored.details)
        added.append(file)
    return added


def _plain_reading(path: str, content: Content, *, is_text: bool) -> Reading | None:
    with content.open() as stream:
        head = stream.read(HEAD_BYTES)
        is_document = needs_reader(path, head) and not (is_text and format_of(path, head) == "damaged")
        if is_document or content.size > DEFAULTS.file_bytes:
            return None
        return read_text(head + stream.read(), path="" if is_text else path)
