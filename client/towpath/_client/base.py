"""The single HTTP calls that operations are made of."""

import string
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from towpath._client.retries import exchange
from towpath._client.sans_io import Request, Steps
from towpath.errors import Invalid, TowpathError
from towpath.paths import clean_path

M = TypeVar("M", bound=BaseModel)


class BaseClient:
    """Builds the steps of one call. Only a POST needs to be declared safe to repeat."""

    retries: int

    def _call(
        self,
        method: str,
        path: str,
        *,
        repeatable: bool = False,
        body: Iterable[bytes] | None = None,
        save_to: Path | None = None,
        **options: Any,
    ) -> Steps[httpx.Response]:
        call = Request(method, path, options, body, save_to)
        return exchange(call, retries=self.retries, repeatable=repeatable or method != "POST")

    def _read(self, model: type[M], path: str, **options: Any) -> Steps[M]:
        return parsed(model, (yield from self._call("GET", path, **options)))


def parsed(model: type[M], response: httpx.Response) -> M:
    """The body as a model. Something else at the address is an error that says so."""
    try:
        return model.model_validate_json(response.content)
    except ValueError as error:
        url = response.url
        raise TowpathError(f"{url.netloc.decode()} gave an answer to {url.path} that is not Towpath's.") from error


def segment(name: str) -> str:
    """An id as one segment of a URL."""
    if not name.strip("."):
        raise Invalid(422, f"{name!r} is not an id.")
    return quote(name, safe="")


def subpath(path: str) -> str:
    """A file's path as the end of a URL."""
    try:
        return quote(clean_path(path))
    except ValueError as error:
        raise Invalid(422, str(error)) from None


def key_header(idempotency_key: str | None) -> str:
    """The caller's key as a header can carry it, else a new one."""
    return quote(idempotency_key or str(uuid.uuid4()), safe=string.punctuation)
