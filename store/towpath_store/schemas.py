"""Checks a JSON Schema, and values against one. A schema can ask for endless work, so each check is `bounded`."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import regex
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import extend, validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from towpath_store import bounded

SECONDS = 2.0
SECONDS_PER_MEGABYTE = 10.0
MESSAGE_CHARS = 300
PLAIN_KEYWORDS = frozenset(
    {"type", "enum", "const", "format", "properties", "required", "additionalProperties", "items", "anyOf"}
    | {"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"}
    | {"title", "description", "default", "examples", "propertyOrdering"}
)


class Misfit(NamedTuple):
    """One way in which a value does not fit. `place` is a JSON path without its `$`, so empty for the whole value."""

    place: str
    message: str
    key: str | None = None
    """The property of the whole value that it lies in."""


class Checker:
    """Checks many values against one schema. A plain schema is checked in this process.

    With `dates`, a string of the format `date` must be one.
    """

    def __init__(self, schema: dict[str, Any], *, dates: bool) -> None:
        self._schema, self._dates = schema, dates
        self._validator = _validator(schema, dates=dates) if _is_plain(schema) else None

    async def misfits(self, value: Any, most: int = 100) -> list[Misfit]:
        if self._validator is None:
            return await misfits(value, self._schema, most, dates=self._dates)
        return list(map(_misfit, islice(self._validator.iter_errors(value), most)))


async def schema_flaw(schema: dict[str, Any]) -> str | None:
    """What is wrong with a schema, as the end of a sentence about it."""
    try:
        return await bounded.acall(_seconds_for(schema), _flaw, schema)
    except bounded.TooCostly as error:
        return f"cannot be used: checking it {error}."


async def misfits(value: Any, schema: dict[str, Any], most: int | None = None, *, dates: bool = False) -> list[Misfit]:
    """The first `most` misfits, or with None the most telling one. A value that cannot be checked does not fit."""
    try:
        return await bounded.acall(_seconds_for(value), _misfits, value, schema, most, dates)
    except bounded.TooCostly as error:
        return [Misfit("", f"it could not be checked against the schema, because that {error}")]


def _seconds_for(value: Any) -> float:
    return SECONDS + SECONDS_PER_MEGABYTE * len(json.dumps(value, default=str)) / 1e6


def _flaw(schema: dict[str, Any]) -> str | None:
    if not isinstance(schema.get("$schema", ""), str):
        return "is not a valid JSON Schema: $schema must be a string."
    try:
        validator_for(schema, default=Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return f"is not a valid JSON Schema: {error.message[:MESSAGE_CHARS]}"
    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    if (target := next(_broken_references(root, Registry[Any]().resolver_with_root(root)), None)) is not None:
        return f"has the $ref {target[:MESSAGE_CHARS]!r}, which points at nothing in it."
    return None


def _broken_references(resource: Resource[Any], resolver: Any) -> Iterator[str]:
    if isinstance(target := resource.contents.get("$ref"), str):
        try:
            resolver.lookup(target)
        except (Unresolvable, ValueError, TypeError):  # the last two are for a pointer into a list or a number
            yield target
    for part in resource.subresources():
        if isinstance(part.contents, dict):  # an older draft's `dependencies` may hold lists
            yield from _broken_references(part, resolver.in_subresource(part))


def _is_plain(schema: Any) -> bool:
    """Whether a check looks at each part of a value once, so that it cannot take long."""
    if not isinstance(schema, dict):
        return isinstance(schema, bool)
    inner = [
        *schema.get("properties", {}).values(),
        schema.get("items", True),
        schema.get("additionalProperties", True),
    ]
    few_choices = len(schema.get("enum", ())) <= 300 and len(choices := schema.get("anyOf", ())) <= 2
    flat = few_choices and not any("anyOf" in json.dumps(choice) for choice in choices)
    return schema.keys() <= PLAIN_KEYWORDS and flat and all(map(_is_plain, [*inner, *choices]))


def _validator(schema: dict[str, Any], *, dates: bool) -> Validator:
    stock = validator_for(schema, default=Draft202012Validator)
    quick = extend(stock, {"pattern": _pattern, "uniqueItems": _unique_items})  # type: ignore[no-untyped-call]
    formats = FormatChecker(["date"]) if dates else None
    found: Validator = quick(schema, registry=Registry(), format_checker=formats)  # it fetches no remote `$ref`
    return found


def _misfits(value: Any, schema: dict[str, Any], most: int | None, dates: bool) -> list[Misfit]:
    errors = _validator(schema, dates=dates).iter_errors(value)
    return list(map(_misfit, islice(errors, most) if most else filter(None, [best_match(errors)])))


def _misfit(error: ValidationError) -> Misfit:
    key = str(error.absolute_path[0]) if error.absolute_path else None
    return Misfit(error.json_path[1:], error.message[:MESSAGE_CHARS], key)


def _pattern(validator: Validator, pattern: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
    """`regex` takes what `re` takes, and settles the common patterns on which `re` backtracks without end."""
    if validator.is_type(value, "string") and not regex.search(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _unique_items(validator: Validator, unique: bool, value: Any, _schema: Any) -> Iterator[ValidationError]:
    """The stock keyword compares each object with every other."""
    if unique and validator.is_type(value, "array") and len(set(map(_hashable, value))) < len(value):
        yield ValidationError(f"{value!r} has non-unique elements")


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _hashable(each)) for key, each in value.items())
    return ("list", *map(_hashable, value)) if isinstance(value, list) else (isinstance(value, bool), value)
