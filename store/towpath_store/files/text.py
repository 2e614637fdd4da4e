"""The text of a file that is written in a job, and any file's text as the API gives it."""

import asyncio
from dataclasses import replace

from towpath.models.result import FileText
from towpath_store.reading import Reading, ReadWarning, read_text, shared_pool
from towpath_store.reading.formats import HEAD_BYTES, format_of

BINARY_FORMATS = ("pdf", "zip", "ole", "rtf")
NO_OCR = ReadWarning("picture", "An image that was written in the job is not read as text.")
NOT_UNPACKED = ReadWarning("attachment", "The files inside it were not unpacked, as it is not an input.")


def with_plain_newlines(text: str) -> str:
    """Line ends as an editor counts them, so that a line number is a count of line feeds."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def as_file_text(path: str, reading: Reading) -> FileText:
    return FileText(
        path=path,
        text=reading.text,
        warnings=[warning.message for warning in reading.warnings],
        format=reading.format or None,
        page_starts=list(reading.page_starts),
        ocr_pages=list(reading.ocr_pages),
    )


async def read_written(path: str, content: bytes) -> Reading:
    """A web page, a message or a notebook stays source here, so that the agent that wrote it can edit it."""
    name = format_of(path, content[:HEAD_BYTES])
    if name == "image":
        return Reading(None, (NO_OCR,), name)
    if name not in BINARY_FORMATS:
        return await asyncio.to_thread(read_text, content, path=path)
    return without_members(await shared_pool().read(path, content))


def without_members(reading: Reading) -> Reading:
    return replace(reading, members=(), warnings=(*reading.warnings, NOT_UNPACKED)) if reading.members else reading
