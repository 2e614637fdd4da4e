"""Checks a request against the limits, and validates its parts with the models that its route declares."""

from functools import cache
from typing import Any

import orjson
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import Headers, QueryParams
from starlette.types import Message, Receive, Scope

from towpath_server.errors import Invalid, TooLarge, explain
from towpath_server.request_models import canonical_id

_UUIDS = ("thread_id", "run_id", "cron_id")
_NULL_MEANS_CLEAR = "end_time"


def limit_body(scope: Scope, receive: Receive, limit: int) -> Receive:
    """A `receive` that refuses a body that is too long, before it is all in memory."""
    size = 0

    async def limited() -> Message:
        nonlocal size
        if size or int(Headers(scope=scope).get("content-length", 0)) <= limit:
            message = await receive()
            size += len(message.get("body", b""))
            if size <= limit:
                return message
        raise TooLarge(f"The body is larger than {limit} bytes (TOWPATH_MAX_BODY_BYTES).")

    return limited


def parse_body(content: bytes, model: Any, max_depth: int) -> Any:
    """JSON as the given model. An empty body is an empty object."""
    try:
        document = orjson.loads(content) if content else {}
    except orjson.JSONDecodeError as error:
        raise Invalid(f"The body is not valid JSON: {error}") from error
    if content.count(b"{") + content.count(b"[") > max_depth and _deeper_than(document, max_depth):
        raise Invalid(f"The body is nested deeper than {max_depth} levels (TOWPATH_MAX_JSON_DEPTH).")
    return _validate(
        model, list(map(_without_nulls, document)) if isinstance(document, list) else _without_nulls(document)
    )


def parse_query(query: QueryParams, model: Any) -> Any:
    """The query string as the given model. A repeated name gives a list; an empty value is absent."""
    given: dict[str, list[str]] = {}
    for name, value in query.multi_items():
        if value:
            given.setdefault(name, []).extend(
                _split_list(value) if name in ("select", "stream_mode", "include") else [value]
            )
    return _validate(model, {name: values[0] if len(values) == 1 else values for name, values in given.items()})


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
def adapter(model: Any) -> TypeAdapter[Any]:
    """The validator of a model, built at first use."""
    return TypeAdapter(model)


def _split_list(value: str) -> list[str]:
    """Clients write a list as `a,b` or as `["a","b"]`."""
    return [part.strip('" ') for part in value.strip("[]").split(",") if part]


def _validate(model: Any, given: Any) -> Any:
    try:
        return adapter(model).validate_python(given)
    except ValidationError as error:
        raise Invalid(explain(error)) from error


def _without_nulls(document: Any) -> Any:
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
