"""Reads local files as a job would read them, without a server."""

import asyncio
from pathlib import Path

from towpath import FileText
from towpath.local_files import collect_inputs
from towpath.settings import OcrSettings
from towpath_cli.display.terminal import say
from towpath_cli.errors import UsageError
from towpath_store.files.text import as_file_text
from towpath_store.reading import ReaderPool, ReaderSettings, read_tree


def read_locally(path: str) -> list[FileText]:
    """The text of a file or of a folder's files, and of the files inside them."""
    try:
        found = collect_inputs([path])
    except ValueError as error:
        raise UsageError(str(error)) from error
    for note in found.notes:
        say(note)
    return asyncio.run(_read(found.files))


async def _read(files: dict[str, Path]) -> list[FileText]:
    texts = []
    async with ReaderPool(ReaderSettings(ocr_languages=OcrSettings().ocr_languages)) as pool:
        for name, local in files.items():
            with local.open("rb") as file:
                content = file.read(pool.settings.file_bytes + 1)
            texts += [as_file_text(path, reading) async for path, _, reading in read_tree(pool.read, name, content)]
    return texts
