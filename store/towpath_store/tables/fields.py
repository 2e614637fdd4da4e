"""`NAME[:TYPE[:DESCRIPTION]]`, the short way to write a map's schema in a command or a form."""

import re
from collections.abc import Iterable
from typing import Any

from towpath_store.tables.placeholders import same_name

TYPES: dict[str, dict[str, Any]] = {
    "text": {"type": "string"},
    "integer": {"type": "integer"},
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
}
SYNONYMS = {"": "text", "string": "text", "str": "text", "int": "integer", "float": "number", "bool": "boolean"}
HINT = f"The types are {', '.join(TYPES)}, a choice such as low,high, and list or list[TYPE]."
_LIST = re.compile(r"list(?:\[(.*)\]|\((.*)\))?", re.IGNORECASE)
_CHOICE = re.compile(r"choice(?:\[(.*)\]|\((.*)\)|=(.*))", re.IGNORECASE)


def schema_of(fields: Iterable[str]) -> dict[str, Any]:
    """No field is required, so each may be null. Raises `ValueError` with the field at fault."""
    properties: dict[str, Any] = {}
    for field in fields:
        name, kind, description, *_ = (part.strip() for part in [*field.split(":", 2), "", ""])
        if not name:
            raise ValueError(f"The field {field[:100]!r} has no name. Write NAME[:TYPE[:DESCRIPTION]].")
        if same_name(name) in map(same_name, properties):
            raise ValueError(f"The field {name[:100]!r} is given twice.")
        properties[name] = _of_type(kind, name) | ({"description": description} if description else {})
    return {"type": "object", "properties": properties}


def _of_type(kind: str, name: str) -> dict[str, Any]:
    if listed := _LIST.fullmatch(kind):
        return {"type": "array", "items": _of_single_type(_inside(listed), name)}
    return _of_single_type(kind, name)


def _of_single_type(kind: str, name: str) -> dict[str, Any]:
    if known := TYPES.get(SYNONYMS.get(kind.lower(), kind.lower())):
        return dict(known)
    listed = _inside(named) if (named := _CHOICE.fullmatch(kind)) else kind
    choices = [choice.strip() for choice in listed.split("|" if "|" in listed else ",")]
    if len(choices) < 2:
        raise ValueError(f"The field {name[:100]!r} has the unknown type {kind[:100]!r}. {HINT}")
    if not all(choices) or len(set(choices)) < len(choices):
        raise ValueError(f"The field {name[:100]!r} has a choice that is empty or given twice.")
    return {"type": "string", "enum": choices}


def _inside(found: re.Match[str]) -> str:
    return "".join(found.groups("")).strip()
