"""Routes for an owner's memory and skills."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import APIRouter, Request
from pydantic import ValidationError

from towpath.models.documents import Document, DocumentList
from towpath.models.spec import Strict
from towpath_api.auth.dependencies import Owner
from towpath_api.errors import Invalid, NotFound, TooLarge
from towpath_api.http.problems import PROBLEMS, ProblemRoute, invalid
from towpath_api.jobs.jobs import Jobs
from towpath_store.namespaces import owner_label
from towpath_store.owner_documents import Collection, DocumentStore, OverLimit

JSON_GROWTH = 6
"""An escaped character takes up to six bytes."""


class DocumentBody(Strict):
    """A file's new text."""

    text: str


BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {"schema": DocumentBody.model_json_schema()},
            "text/plain": {"schema": {"type": "string"}},
        },
    }
}


def document_routes(jobs: Jobs, kind: Collection) -> APIRouter:
    """The same four routes serve memory and skills."""
    router = APIRouter(
        prefix=f"/v1/{kind.name}", tags=[kind.name.title()], route_class=ProblemRoute, responses=PROBLEMS
    )

    def documents_of(owner: str) -> DocumentStore:
        return DocumentStore(jobs.host.store, owner_label(owner), kind)

    @router.get("")
    async def list_documents(owner: Owner) -> DocumentList:
        """Every file, with its text."""
        return DocumentList(items=await documents_of(owner).documents())

    @router.get("/{path:path}")
    async def get_document(owner: Owner, path: str) -> Document:
        """One file."""
        with _refusals(path):
            document = await documents_of(owner).get(path)
        if document is None:
            raise NotFound(f"There is no file {path!r} in your {kind.name}.")
        return document

    @router.put("/{path:path}", openapi_extra=BODY)
    async def put_document(request: Request, owner: Owner, path: str) -> Document:
        """Create or replace a file. The body is `{"text": ...}`, or with another content type the file in UTF-8."""
        with _refusals(path):
            return await documents_of(owner).put(path, await _text(request, kind))

    @router.delete("/{path:path}", status_code=204)
    async def delete_document(owner: Owner, path: str) -> None:
        """Remove a file, or a folder with all that is in it."""
        with _refusals(path):
            if not await documents_of(owner).delete(path):
                raise NotFound(f"There is no file or folder {path!r} in your {kind.name}.")

    return router


async def _text(request: Request, kind: Collection) -> str:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > JSON_GROWTH * kind.most_bytes + 100:
            raise OverLimit(f"the limit for a file of {kind.name} is {kind.most_bytes:,} bytes")
    text = body.decode("utf-8-sig")
    is_json = request.headers.get("content-type", "").lower().startswith("application/json")
    return DocumentBody.model_validate_json(text).text if is_json else text


@contextmanager
def _refusals(path: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise invalid(error.errors()) from error
    except UnicodeDecodeError as error:
        raise Invalid(f"{path[:200]!r} is refused: it is not UTF-8 text. Save it as UTF-8.") from error
    except ValueError as error:
        raise (TooLarge if isinstance(error, OverLimit) else Invalid)(f"{path[:200]!r} is refused: {error}.") from error
