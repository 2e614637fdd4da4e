"""Prepares a submission: checks its options, and sends its files as a multipart body."""

import logging
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, TypeVar

from pydantic import BaseModel, ValidationError

from towpath.errors import Invalid
from towpath.local_files import collect_inputs
from towpath.models.spec import Limits, MapSpec, PlannedTask
from towpath.paths import clean_path
from towpath_common.validation_text import validation_text

log = logging.getLogger("towpath")

BLOCK = 256 * 1024
UPLOAD_SECONDS = 900.0
"""The server answers once it has stored every file."""
M = TypeVar("M", bound=BaseModel)
LocalPath = str | os.PathLike[str]
Inputs = LocalPath | Iterable[LocalPath] | Mapping[str, str | bytes | Path]
"""Local files and folders, or a mapping from each path in the job to its text, its bytes or a local file."""


class JobOptions(TypedDict, total=False):
    """The keys of `JobSpec`, but for the prompt and the inputs."""

    folders: Sequence[str]
    tasks: Sequence[PlannedTask | Mapping[str, Any]] | None
    each: str | None
    map: MapSpec | Mapping[str, Any] | None
    after: str | None
    synthesize: bool
    model: str | None
    rubric: Sequence[str]
    output_schema: Mapping[str, Any] | None
    check: str | None
    limits: Limits | Mapping[str, float]
    ask: bool
    web: bool
    webhook: str | None
    notify: Sequence[str]
    metadata: Mapping[str, Any]


def checked(model: type[M], values: object) -> M:
    """The values as a request body, or `Invalid` with one line that names each field at fault."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise Invalid(422, validation_text(error.errors())) from None


def files_of(inputs: Inputs) -> Mapping[str, bytes | Path]:
    """The files by their paths in the job. What a folder's walk leaves out is logged."""
    try:
        if isinstance(inputs, Mapping):
            return {_valid(path): each.encode() if isinstance(each, str) else each for path, each in inputs.items()}
        found = collect_inputs([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    except ValueError as error:
        raise Invalid(422, str(error)) from None
    for note in found.notes:
        log.warning("%s", note)
    return found.files


class MultipartBody:
    """The body of a submission. It opens one file at a time, and can be read again for a retry."""

    def __init__(self, spec: str, inputs: Inputs) -> None:
        self._spec = spec
        self._inputs = inputs
        self._files: Mapping[str, bytes | Path] = {}
        self._boundary = secrets.token_hex(16)
        self.content_type = f"multipart/form-data; boundary={self._boundary}"

    def find_files(self) -> None:
        """Settle which files are sent, so that each try sends the same ones."""
        self._files = files_of(self._inputs)

    def __iter__(self) -> Iterator[bytes]:
        block = bytearray()
        for piece in self._pieces():
            block += piece
            if len(block) >= BLOCK:
                yield bytes(block)
                block.clear()
        yield bytes(block)

    def _pieces(self) -> Iterator[bytes]:
        opening = f"--{self._boundary}\r\nContent-Disposition: form-data; name="
        yield f'{opening}"spec"\r\n\r\n{self._spec}\r\n'.encode()
        for path, content in self._files.items():
            name = clean_path(path).replace('"', '\\"')
            yield f'{opening}"files"; filename="{name}"\r\n\r\n'.encode()
            yield from [content] if isinstance(content, bytes) else _blocks(content)
            yield b"\r\n"
        yield f"--{self._boundary}--\r\n".encode()


def _valid(path: str) -> str:
    clean_path(path)
    return path


def _blocks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            yield from iter(partial(file.read, BLOCK), b"")
    except OSError as error:
        raise Invalid(422, f"cannot read the input {str(path)!r}: {error.strerror}") from None
