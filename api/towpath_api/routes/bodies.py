"""Reads a submitted job from JSON or from a multipart form."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, BinaryIO

from fastapi import Request
from pydantic import ValidationError
from starlette.datastructures import UploadFile
from towpath.records.files import Upload

from towpath.spec import JobSpec
from towpath_api.problems import Invalid
from towpath_api.routes.errors import invalid

MOST_FILES = 10_000
LARGEST_SPEC = 32 * 2**20

SUBMISSION_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {"schema": {"$ref": "#/components/schemas/JobSpec"}},
            "multipart/form-data": {
                "schema": {
                    "type": "object",
                    "required": ["spec"],
                    "properties": {
                        "spec": {"type": "string", "description": "The job, as JSON."},
                        "files": {"type": "array", "items": {"type": "string", "format": "binary"}},
                    },
                }
            },
        },
    }
}


@asynccontextmanager
async def submitted(request: Request) -> AsyncIterator[tuple[JobSpec, list[Upload]]]:
    """The spec and the uploaded files, which can be read until the block ends."""
    if not request.headers.get("content-type", "").startswith("multipart/"):
        yield parse_spec(await request.body()), []
        return
    async with request.form(max_files=MOST_FILES, max_part_size=LARGEST_SPEC) as form:
        if unknown := set(form) - {"spec", "files"}:
            raise Invalid(f"The form has a part named {min(unknown)[:100]!r}. It takes only `spec` and `files`.")
        if (spec := form.get("spec")) is None:
            raise Invalid("The form has no `spec` part, which holds the job as JSON.")
        yield parse_spec(spec if isinstance(spec, str) else await spec.read()), uploads_of(form.getlist("files"))


def parse_spec(text: str | bytes) -> JobSpec:
    try:
        return JobSpec.model_validate_json(text.removeprefix(b"\xef\xbb\xbf") if isinstance(text, bytes) else text)
    except ValidationError as error:
        raise invalid(error.errors()) from error


def uploads_of(parts: list[UploadFile | str]) -> list[Upload]:
    uploads = []
    for part in parts:
        if isinstance(part, str):
            raise Invalid("Each `files` part needs a filename, which is its path in the job.")
        uploads.append(Upload(part.filename or "", partial(_rewound, part.file)))
    return uploads


def _rewound(file: BinaryIO) -> BinaryIO:
    file.seek(0)
    return file
