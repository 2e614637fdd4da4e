"""Reading a request within the limits, into the shapes that its route declares."""

from functools import cache
from typing import Any
from urllib.parse import parse_qsl

import orjson
from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from towpath_server.errors import Invalid, TooLarge, explain
from towpath_server.request_models import canonical_id

_UUIDS = ("thread_id", "run_id", "cron_id")
_NULL_MEANS_CLEAR = "end_time"


async def read_body(scope: Scope, receive: Receive, limit: int | None) -> bytes:
    """The body. One that is too long is refused before it is held."""
    declared = next((value for name, value in scope["headers"] if name == b"content-length"), b"0")
    parts: list[bytes] = []
    size, more = 0, True
    while limit is None or max(size, int(declared)) <= limit:
        if not more:
            return b"".join(parts)
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        parts.append(message.get("body", b""))
        size, more = size + len(parts[-1]), message.get("more_body", False)
    raise TooLarge(f"The body is larger than {limit} bytes (TOWPATH_MAX_BODY_BYTES).")


def parse_body(content: bytes, shape: Any, max_depth: int) -> Any:
    """JSON in the given shape. An empty body is an empty object."""
    try:
        document = orjson.loads(content) if content else {}
    except orjson.JSONDecodeError as error:
        raise Invalid(f"The body is not valid JSON: {error}") from error
    if content.count(b"{") + content.count(b"[") > max_depth and _deeper_than(document, max_depth):
        raise Invalid(f"The body is nested deeper than {max_depth} levels (TOWPATH_MAX_JSON_DEPTH).")
    return _validate(shape, list(map(_given, document)) if isinstance(document, list) else _given(document))


def parse_query(scope: Scope, shape: Any) -> Any:
    """The query string in the given shape. A repeated name gives a list; an empty value is absent."""
    given: dict[str, list[str]] = {}
    for name, value in parse_qsl(scope["query_string"].decode("latin-1")):
        given.setdefault(name, []).extend(_spread(value) if name in ("select", "stream_mode", "include") else [value])
    return _validate(shape, {name: values[0] if len(values) == 1 else values for name, values in given.items()})


def parse_path(parameters: dict[str, str]) -> dict[str, str]:
    """Path parameters, with ids in their usual spelling."""
    for name, value in parameters.items():
        if "\0" in value:
            raise Invalid(f"{name}: must not contain NUL")
        try:
            parameters[name] = canonical_id(value) if name in _UUIDS else value
        except ValueError as error:
            raise Invalid(f"{name}: {error}") from error
    return parameters


@cache
def adapter(shape: Any) -> TypeAdapter[Any]:
    """The validator of a shape, built at first use."""
    return TypeAdapter(shape)


def _spread(value: str) -> list[str]:
    """Clients write a list as `a,b` or as `["a","b"]`."""
    return [part.strip('" ') for part in value.strip("[]").split(",") if part]


def _validate(shape: Any, given: Any) -> Any:
    try:
        return adapter(shape).validate_python(given)
    except ValidationError as error:
        raise Invalid(explain(error)) from error


def _given(document: Any) -> Any:
    if not isinstance(document, dict):
        return document
    return {name: value for name, value in document.items() if value is not None or name == _NULL_MEANS_CLEAR}


def _deeper_than(document: Any, limit: int) -> bool:
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(limit):
        children = (child for each in level for child in (each.values() if isinstance(each, dict) else each))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return False
    return True
