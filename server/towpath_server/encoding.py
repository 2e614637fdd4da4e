"""JSON for any value, and the ids and times that rows carry."""

import base64
import dataclasses
from collections import deque
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import orjson
from langchain_core.utils.uuid import uuid7
from langgraph.types import Interrupt, Send
from pydantic import BaseModel

Json = dict[str, Any]

_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_PASSTHROUGH_DATACLASS
_MAX_DEPTH = 200


def dumps(value: Any) -> bytes:
    """Never fails: bytes become base64, sets lists, NaN null, and what is left over its `repr`."""
    try:
        return orjson.dumps(value, _simplify, _OPTIONS)
    except TypeError:
        return orjson.dumps(_repair(value, ()), _simplify, _OPTIONS)


def raw(document: bytes | None) -> orjson.Fragment | None:
    """Stored JSON, to be placed in an answer without being parsed."""
    return None if document is None else orjson.Fragment(document)


def describe(error: BaseException) -> Json:
    """An exception as clients see it."""
    return {"error": type(error).__name__, "message": str(error)}


def new_id() -> str:
    """A UUID that sorts by time, which keeps new rows together in an index."""
    return str(uuid7())


def iso_time(seconds: float) -> str:
    """A time as text of fixed width, so that it sorts."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


def _simplify(value: Any) -> Any:
    match value:
        case BaseModel():
            return value.model_dump()
        case Interrupt():
            schema = getattr(value, "response_schema", None)
            return {"id": value.id, "value": value.value} | ({"response_schema": schema} if schema else {})
        case Send():
            return {"node": value.node, "input": value.arg}
        case BaseException():
            return describe(value)
        case bytes() | bytearray():
            return base64.b64encode(value).decode()
        case timedelta():
            return value.total_seconds()
        case tzinfo():
            return str(value)
        case Mapping():
            return dict(value)
        case tuple() | set() | frozenset() | deque():
            return list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return str(value) if type(value).__module__ in ("decimal", "pathlib", "ipaddress") else repr(value)


def _repair(value: Any, ancestors: tuple[int, ...]) -> Any:
    """Mend what orjson refuses outright: lone surrogates, huge integers, odd keys, cycles."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if id(value) in ancestors or len(ancestors) > _MAX_DEPTH:
        return "..."
    inside = (*ancestors, id(value))
    if isinstance(value, dict):
        return {_repair(str(key), ()): _repair(item, inside) for key, item in value.items()}
    if isinstance(value, list):
        return [_repair(item, inside) for item in value]
    try:
        return orjson.Fragment(orjson.dumps(value, None, _OPTIONS))
    except TypeError:
        return _repair(_simplify(value), inside)
