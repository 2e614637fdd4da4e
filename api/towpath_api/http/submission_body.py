"""Reads a submitted job or schedule from JSON or from a multipart form."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError

from towpath.settings import ApiSettings
from towpath_api.auth.authenticator import authenticator_of
from towpath_api.errors import Invalid
from towpath_api.http.body_limit import expect_files
from towpath_api.http.browser_uploads import chosen
from towpath_api.http.multipart import Form, FormReader
from towpath_api.http.problems import invalid
from towpath_api.quotas.sizes import parse_json
from towpath_store.files.job_files import Upload

Spec = TypeVar("Spec", bound=BaseModel)


def described_body(model: type[BaseModel]) -> dict[str, Any]:
    """What `submitted` takes, for the OpenAPI document."""
    parts = {
        "spec": {"type": "string", "description": f"The {model.__name__}, as JSON."},
        "files": {"type": "array", "items": {"type": "string", "format": "binary"}},
    }
    content = {
        "application/json": {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}},
        "multipart/form-data": {"schema": {"type": "object", "required": ["spec"], "properties": parts}},
    }
    return {"requestBody": {"required": True, "content": content}}


@asynccontextmanager
async def posted_form(request: Request) -> AsyncIterator[Form]:
    """A page's form. Its files can be read until the block ends."""
    async with _form(request) as form:
        yield Form(form.fields, await asyncio.to_thread(chosen, form.uploads))


@asynccontextmanager
async def _form(request: Request) -> AsyncIterator[Form]:
    if not _is_multipart(request):
        yield Form({name: value for name, value in (await request.form()).items() if isinstance(value, str)})
        return
    expect_files(request)
    reader = FormReader(authenticator_of(request).settings)
    try:
        yield await reader.read(request.headers["content-type"], request.stream())
    finally:
        await asyncio.to_thread(reader.close)


@asynccontextmanager
async def submitted(request: Request, model: type[Spec]) -> AsyncIterator[tuple[Spec, list[Upload]]]:
    """The spec and the uploaded files, which can be read until the block ends."""
    settings = authenticator_of(request).settings
    if not _is_multipart(request):
        yield parse_spec(model, await request.body(), settings), []
        return
    async with _form(request) as form:
        if unknown := set(form.fields) - {"spec"}:
            raise Invalid(f"The form has a part named {min(unknown)[:100]!r}. It takes only `spec` and `files`.")
        if "spec" not in form.fields:
            raise Invalid("The form has no `spec` part, which holds the request as JSON.")
        yield parse_spec(model, form.fields["spec"], settings), form.uploads


def parse_spec(model: type[Spec], text: str | bytes, settings: ApiSettings) -> Spec:
    try:
        return model.model_validate(parse_json(text, settings))
    except ValidationError as error:
        raise invalid(error.errors()) from error


def _is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/")
