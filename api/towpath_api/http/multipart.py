"""Reads a multipart form as it arrives. Its files share one temporary file, however many there are."""

import asyncio
import io
import threading
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from towpath.settings import ApiSettings
from towpath_api.errors import Invalid
from towpath_api.quotas.sizes import check_file_count, check_file_size, too_large
from towpath_store.files.job_files import Upload

IN_MEMORY = 2**20
MOST_FIELDS = 200
FILES = "files"


@dataclass
class Form:
    """The parts named `files` that have a filename are uploads. Every other part is a field."""

    fields: dict[str, str] = field(default_factory=dict)
    uploads: list[Upload] = field(default_factory=list)


class FormReader:
    """The uploads of the form that it returns can be read until it is closed."""

    def __init__(self, settings: ApiSettings) -> None:
        self._settings = settings
        self._form = Form()
        self._spool = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._reading = threading.Lock()
        self._field_bytes = self._fields = 0
        self._ended = False
        self._begin()

    async def read(self, content_type: str, body: AsyncIterator[bytes]) -> Form:
        if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
            raise Invalid("The form's Content-Type names no boundary.")
        callbacks: Any = {
            "on_part_begin": self._begin,
            "on_header_field": lambda data, start, end: self._header_name.extend(data[start:end]),
            "on_header_value": lambda data, start, end: self._header_value.extend(data[start:end]),
            "on_header_end": self._header,
            "on_part_data": self._data,
            "on_part_end": self._end,
            "on_end": partial(setattr, self, "_ended", True),
        }
        try:
            parser = MultipartParser(boundary, callbacks)
            async for chunk in body:
                await asyncio.to_thread(parser.write, chunk)
        except FormParserError as error:
            raise Invalid(f"The form is not valid multipart: {error}") from error
        except UnicodeDecodeError as error:
            raise Invalid("The form's fields and file names must be UTF-8.") from error
        if not self._ended:
            raise Invalid("The form ends before its closing boundary.")
        return self._form

    def close(self) -> None:
        self._spool.close()

    def _begin(self) -> None:
        self._header_name, self._header_value, self._text = bytearray(), bytearray(), bytearray()
        self._name, self._path, self._start = "", "", self._spool.tell()

    def _header(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            options = parse_options_header(bytes(self._header_value))[1]
            self._name = options.get(b"name", b"").decode()
            self._path = options.get(b"filename", b"").decode() if self._name == FILES else ""
            check_file_count(len(self._form.uploads) + bool(self._path), self._settings)
        self._header_name, self._header_value = bytearray(), bytearray()

    def _data(self, data: bytes, start: int, end: int) -> None:
        if self._path:
            self._spool.write(data[start:end])
            check_file_size(self._path, self._spool.tell() - self._start, self._settings)
            return
        self._field_bytes += end - start
        if self._field_bytes > self._settings.max_request_bytes:
            raise too_large("The form's text", "max_request_bytes", self._settings)
        self._text.extend(data[start:end])

    def _end(self) -> None:
        if self._path:
            self._form.uploads.append(Upload(self._path, partial(self._open, self._start, self._spool.tell())))
            return
        self._fields += 1
        if self._fields > MOST_FIELDS:
            raise Invalid(f"The form has more than {MOST_FIELDS} fields.")
        if self._name != FILES:
            self._form.fields[self._name] = self._text.decode("utf-8-sig")
        elif self._text:  # a browser sends an empty part for a file field that was left empty
            raise Invalid("Each `files` part needs a filename, which is its path in the job.")

    def _open(self, start: int, end: int) -> BinaryIO:
        return io.BufferedReader(_Slice(self._spool, self._reading, start, end))


class _Slice(io.RawIOBase):
    """A stretch of the spool, as a file of its own."""

    def __init__(self, spool: Any, reading: threading.Lock, start: int, end: int) -> None:
        self._spool, self._reading = spool, reading
        self._start, self._size, self._at = start, end - start, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max((0, self._at, self._size)[whence] + offset, 0)
        return self._at

    def readinto(self, buffer: Any) -> int:
        with self._reading:
            self._spool.seek(self._start + self._at)
            data = self._spool.read(max(min(len(buffer), self._size - self._at), 0))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
