"""How a written file is cut into store items.

A file is a run of chunks: those of its text, then those of its original if that differs. Its `FileHeader` holds the
first chunk, so a small text file is one item. The other chunks have keys that no other write uses, and the
header is stored after them, so a file changes all at once.
"""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import TypeVar
from uuid import uuid4

from pydantic import BaseModel, Field

from towpath.models.result import FileInfo
from towpath_store.kv import Value
from towpath_store.reading import Reading

FORMAT = 1
CHUNK_BYTES = 256 * 1024
BATCH = 32
"""Items in one call to the store, which is 8 MiB at most."""

Item = tuple[str, Value]
T = TypeVar("T")


class FileHeader(BaseModel):
    """The item that a file's path leads to. `text` and `original` are ranges of chunk numbers."""

    format: int = FORMAT
    info: FileInfo
    version: str
    text: tuple[int, int] | None
    original: tuple[int, int]
    first: Value
    reading: Value = Field(default_factory=dict, description="Its pages and warnings, from `Reading.to_json`.")

    def keys(self, span: tuple[int, int] | None = None) -> list[str]:
        """The keys of a range's chunks, or of all, without the one that is held here."""
        start, stop = span or (0, self.original[1])
        return [f"{self.version}-{number}" for number in range(max(start, 1), stop)]


def key_of(path: str) -> str:
    """A path in a form that any store takes as a key or a namespace label."""
    return hashlib.sha256(path.encode()).hexdigest()[:32]


def pack(chunk: bytes) -> Value:
    """Bytes as a value that JSON and jsonb can hold. The second refuses U+0000."""
    if b"\0" not in chunk:
        with suppress(UnicodeDecodeError):
            return {"utf8": chunk.decode()}
    return {"base64": b64encode(chunk).decode()}


def unpack(value: Value) -> bytes:
    """The bytes that `pack` was given."""
    return str(value["utf8"]).encode() if "utf8" in value else b64decode(value["base64"])


def file_info(path: str, size: int, sha256: str, reading: Reading, *, has_text: bool) -> FileInfo:
    """A file as listings show it."""
    warnings = [warning.message for warning in reading.warnings]
    problem = None if has_text else " ".join(warnings)
    pages = len(reading.page_starts) or None
    return FileInfo(path=path, size=size, sha256=sha256, problem=problem, warnings=warnings, pages=pages)


def cut(path: str, content: bytes, reading: Reading) -> Iterator[Item]:
    """A file's items, the header last."""
    version = uuid4().hex
    text = None if reading.text is None else utf8(reading.text)
    apart = [] if text is None or text == content else list(_slices(text))
    first: Value = {}
    for number, chunk in enumerate(chain(apart, _slices(content))):
        if number:
            yield f"{version}-{number}", pack(chunk)
        else:
            first = pack(chunk)
    original = (len(apart), number + 1)
    header = FileHeader(
        info=file_info(path, len(content), hashlib.sha256(content).hexdigest(), reading, has_text=text is not None),
        version=version,
        text=None if text is None else (0, len(apart) or original[1]),
        original=original,
        first=first,
        reading=reading.to_json(),
    )
    yield key_of(path), header.model_dump(mode="json")


def _slices(content: bytes) -> Iterator[bytes]:
    return (content[start : start + CHUNK_BYTES] for start in range(0, len(content) or 1, CHUNK_BYTES))


def utf8(text: str) -> bytes:
    """The text as bytes. Models and PDFs both produce lone surrogates, which become question marks."""
    return text.encode(errors="replace")


def batches(things: Sequence[T], size: int = BATCH) -> Iterator[Sequence[T]]:
    return (things[start : start + size] for start in range(0, len(things), size))
