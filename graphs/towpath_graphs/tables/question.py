"""A map's schema as a model is asked it: a list of fields in words, and a strict schema for its provider."""

import json
from collections.abc import Collection
from functools import cached_property, reduce
from typing import Any

from towpath_graphs.tables import wording
from towpath_store.map_request import ORDER, field_names
from towpath_store.schemas import Checker

Schema = dict[str, Any]
QUOTE, VALUE = "quote", "value"
MOST_PARTS = 2_000
"""References can make a small schema stand for a huge one, or for one without end."""
_NULL: Schema = {"type": "null"}
_KINDS = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}
_ANNOTATIONS = frozenset({"description", "title", "default", ORDER})


class Question:
    """A field may be null, unless the schema requires it and gives null no place in its type."""

    def __init__(self, schema: Schema, *, cite: bool) -> None:
        self.schema, self.cite = schema, cite
        self.required = frozenset(name for name in schema.get("required") or () if name in schema["properties"])
        given = {name: schema["properties"][name] for name in field_names(schema)}
        try:
            self.fields: dict[str, Schema] = _inlined(given, schema, [MOST_PARTS])
            self._whole = True
        except (LookupError, TypeError, ValueError, RecursionError):
            self.fields, self._whole = given, False
        self.fields = {name: each if isinstance(each, dict) else {} for name, each in self.fields.items()}

    @cached_property
    def checker(self) -> Checker:
        return Checker(self.schema, dates=True)

    @cached_property
    def choices(self) -> dict[str, set[str]]:
        """Each field's listed values, or those of its entries, in lower case."""
        return {
            name: {
                str(choice).casefold()
                for option in _options(schema)
                for each in (option, *_options(option.get("items")))
                for choice in each.get("enum", ())
                if choice is not None
            }
            for name, schema in self.fields.items()
        }

    @cached_property
    def for_parts(self) -> "Question":
        """One part of an item need not have what the whole must."""
        return self.only(self.fields)

    def only(self, names: Collection[str]) -> "Question":
        """The question for some of the fields, each of which may be null."""
        kept = {key: value for key, value in self.schema.items() if key in ("$schema", "$defs", "definitions")}
        properties = {name: self.fields[name] for name in self.fields if name in names}
        return Question(kept | {"type": "object", "properties": properties}, cite=self.cite)

    def is_list(self, name: str) -> bool:
        return [each.get("type") for each in _options(self.fields[name])] == ["array"]

    def is_date(self, name: str) -> bool:
        """Whether the field is a date and nothing else, or a list of them."""
        options = _options(self.fields[name])
        return all(map(_is_date, _options(options[0].get("items")) if self.is_list(name) else options))

    @cached_property
    def instructions(self) -> str:
        """Local servers enforce a schema without showing it to the model, so the fields are also said in words."""
        lines = [wording.KEYS, *map(self._field_line, self.fields)]
        if not self._whole:
            lines.append(f"The values must fit this JSON Schema: {json.dumps(self.schema, ensure_ascii=False)}")
        return "\n".join([*lines, wording.QUOTES if self.cite else wording.NULLS])

    @cached_property
    def strict_schema(self) -> Schema | None:
        """What every provider can enforce of the schema. None if its shape is not of that kind."""
        try:
            return _closed({name: self._strict_field(name) for name in self.fields})
        except ValueError:
            return None

    def _may_be_null(self, name: str) -> bool:
        return name not in self.required or _takes_null(self.fields[name])

    def _field_line(self, name: str) -> str:
        schema = self.fields[name]
        about = f": {schema['description']}" if schema.get("description") else ""
        return f"- {name} ({_in_words(schema)}{'' if self._may_be_null(name) else ', never null'}){about}"

    def _strict_field(self, name: str) -> Schema:
        schema, nullable = self.fields[name], self._may_be_null(name)
        if not self.cite:
            return _strict(schema, nullable=nullable)
        if self.is_list(name):
            entry = _closed({QUOTE: {"type": "string"}, VALUE: _strict(_options(schema)[0].get("items"))})
            return {"type": "array", "items": entry}
        quote = _strict({"type": "string"}, nullable=nullable)
        return _closed({QUOTE: quote, VALUE: _strict(schema, nullable=nullable)})


def _inlined(part: Any, root: Schema, allowance: list[int]) -> Any:
    allowance[0] -= 1
    if allowance[0] < 0:
        raise ValueError("the schema is too large")
    if isinstance(part, list):
        return [_inlined(each, root, allowance) if isinstance(each, dict) else each for each in part]
    if not isinstance(part, dict):
        return part
    if isinstance(target := part.get("$ref"), str):
        referred = reduce(lambda within, key: within[key], target.split("/")[1:], root)
        return _inlined(referred | {key: value for key, value in part.items() if key != "$ref"}, root, allowance)
    return {key: _inlined(value, root, allowance) for key, value in part.items()}


def _every_option(schema: Any) -> list[Schema]:
    if not isinstance(schema, dict):
        return [{}]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return [option for choice in choices for option in _every_option(choice)]
    if "type" not in schema and (values := schema.get("enum")) and all(isinstance(v, str | None) for v in values):
        return [schema | {"type": "string"}, *([_NULL] if None in values else [])]
    return [schema | {"type": kind} for kind in schema["type"]] if isinstance(schema.get("type"), list) else [schema]


def _options(schema: Any) -> list[Schema]:
    """The schema's alternatives, each with one type, and without null."""
    return [option for option in _every_option(schema) if option.get("type") != "null"]


def _takes_null(schema: Any) -> bool:
    return any(option.get("type") == "null" or option.keys() <= _ANNOTATIONS for option in _every_option(schema))


def _strict(schema: Any, *, nullable: bool = False) -> Schema:
    options = [*map(_strict_option, _options(schema)), *([_NULL] if nullable or _takes_null(schema) else [])]
    return options[0] if len(options) == 1 else {"anyOf": options}


def _strict_option(schema: Schema) -> Schema:
    """Limits such as `pattern` are left to the checks, since each provider takes other ones."""
    kind = schema.get("type")
    if kind == "array":
        return {"type": kind, "items": _strict(schema.get("items"))}
    if kind == "object" and schema.get("properties"):
        required, properties = schema.get("required", ()), schema["properties"]
        return _closed({name: _strict(each, nullable=name not in required) for name, each in properties.items()})
    if kind not in _KINDS:
        raise ValueError("no provider enforces this shape")
    choices = [each for each in schema.get("enum", ()) if each is not None]
    return {"type": kind} | ({"enum": choices} if choices else {"format": "date"} if _is_date(schema) else {})


def _closed(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _is_date(schema: Schema) -> bool:
    return schema.get("type") == "string" and schema.get("format") == "date"


def _in_words(schema: Any) -> str:
    return " or ".join(map(_option_in_words, _options(schema))) or "null"


def _option_in_words(schema: Schema) -> str:
    rest = {key: value for key, value in schema.items() if key not in _ANNOTATIONS}
    if "enum" in rest:
        rest.pop("type", None)
        words = "one of " + ", ".join(json.dumps(each, ensure_ascii=False) for each in rest.pop("enum"))
    elif _is_date(schema):
        words, _, _ = "date as YYYY-MM-DD", rest.pop("type"), rest.pop("format")
    elif rest.get("type") == "array":
        words, _ = f"list, each {_in_words(rest.pop('items', {}))}", rest.pop("type")
    else:
        words = _KINDS.get(rest.pop("type")) or "object" if "type" in rest else "any value"
    return f"{words}, fitting {json.dumps(rest, ensure_ascii=False)}" if rest else words
