"""Mends the arguments of a tool call where they miss their schema but their meaning is plain."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

_TYPE_NAMES: dict[type, set[str]] = {
    type(None): {"null"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    str: {"string"},
    list: {"array"},
    dict: {"object"},
}
_NOTHING = ("", "null", "none")


def mend_arguments(value: Any, schema: Any) -> Any:
    """The value as the JSON Schema wants it. One that fits, or whose meaning is not plain, is returned as it is."""
    options = _options(schema)
    if not options or not all(map(_types, options)):
        return value
    if not any(_has_type(value, option) for option in options):
        value = next((each for each in _readings(value) if any(_has_type(each, option) for option in options)), value)
    fitting = [option for option in options if _has_type(value, option)]
    return _mend_parts(value, fitting[0]) if len(fitting) == 1 else value


def _mend_parts(value: Any, schema: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [mend_arguments(item, schema.get("items")) for item in value]
    if isinstance(value, dict):
        known, required = schema.get("properties") or {}, schema.get("required") or ()
        mended = {key: mend_arguments(item, known.get(key)) for key, item in value.items()}
        return {key: item for key, item in mended.items() if key in required or not _is_omitted(item, known.get(key))}
    if isinstance(value, str) and value not in (choices := schema.get("enum") or [value]):
        return next((choice for choice in choices if _spelling(str(choice)) == _spelling(value)), value)
    return value


def _readings(value: Any) -> list[Any]:
    """What a value of the wrong type may mean, the likeliest first."""
    if value is None:
        return []
    if not isinstance(value, str):
        return [json.dumps(value, ensure_ascii=False), [value]]
    if value.strip().lower() in _NOTHING:
        return [None, []]
    with suppress(ValueError, RecursionError):
        parsed = json.loads(value.lower() if value in ("True", "False") else value, strict=False)
        return [parsed, [parsed if isinstance(parsed, dict | str) else value]]
    return [] if value.lstrip().startswith(("[", "{")) else [[value]]


def _is_omitted(value: Any, schema: Any) -> bool:
    """Whether the model wrote nothing in an argument whose type has no place for that."""
    nothing = value is None or (isinstance(value, str) and value.strip().lower() in _NOTHING)
    options = _options(schema)
    return nothing and bool(options) and all(_types(each) and not _has_type(value, each) for each in options)


def _options(schema: Any) -> list[Mapping[str, Any]]:
    if not isinstance(schema, Mapping):
        return []
    return [each if isinstance(each, Mapping) else {} for each in schema.get("anyOf") or [schema]]


def _types(schema: Mapping[str, Any]) -> set[str]:
    named = schema.get("type") or []
    return {named} if isinstance(named, str) else set(named)


def _has_type(value: Any, schema: Mapping[str, Any]) -> bool:
    whole = isinstance(value, float) and value.is_integer()
    return not _types(schema).isdisjoint(_TYPE_NAMES.get(int if whole else type(value), ()))


def _spelling(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().lower())
