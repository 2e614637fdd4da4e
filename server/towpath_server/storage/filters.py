"""Whether a JSON document passes a filter. Pure, so that every dialect means the same by it."""

import hashlib
import operator
from collections.abc import Callable, Mapping
from typing import Any

import orjson

from towpath_server.errors import Invalid

Filter = Mapping[str, Any] | None
"""What an `@auth.on` handler returned: conditions on a resource's metadata."""

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


def contains(document: Any, part: Any) -> bool:
    """JSON containment: every key of an object, and every element of a list, is found in the document."""
    if isinstance(part, dict):
        return isinstance(document, dict) and all(k in document and contains(document[k], v) for k, v in part.items())
    if isinstance(part, list):
        return isinstance(document, list) and all(any(contains(have, want) for have in document) for want in part)
    return _same(document, part)


def permits(allowed: Filter, metadata: Mapping[str, Any]) -> bool:
    """Whether an auth filter lets this metadata through. An operator that is not known lets nothing through."""
    return all(_permits(metadata, key, condition) for key, condition in (allowed or {}).items())


def equalities(allowed: Filter) -> dict[str, Any]:
    """The conditions of an auth filter that an index can answer."""
    plain = {k: v["$eq"] if isinstance(v, dict) and list(v) == ["$eq"] else v for k, v in (allowed or {}).items()}
    return {key: value for key, value in plain.items() if is_scalar(value)}


def satisfies(value: Any, condition: Any) -> bool:
    """The store's filter language: equality, nested objects, and `$eq $ne $gt $gte $lt $lte`."""
    if not isinstance(condition, dict):
        return _same(value, condition)
    if any(key.startswith("$") for key in condition):
        return all(_compare(value, name, operand) for name, operand in condition.items())
    return isinstance(value, dict) and all(satisfies(value.get(key), part) for key, part in condition.items())


def is_scalar(value: Any) -> bool:
    """Whether equality with this value is answered by the label index."""
    return value is None or isinstance(value, str | int | float)


def labels(metadata: Mapping[str, Any]) -> set[str]:
    """One index entry for each top-level scalar. 1 and 1.0 are the same; 1 and true are not."""
    return {
        hashlib.blake2b(orjson.dumps((key, _canonical(value))), digest_size=12).hexdigest()
        for key, value in metadata.items()
        if is_scalar(value)
    }


def _canonical(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value


def _same(left: Any, right: Any) -> bool:
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def _permits(metadata: Mapping[str, Any], key: str, condition: Any) -> bool:
    if key == "$or":
        return any(permits(part, metadata) for part in condition)
    if key == "$and":
        return all(permits(part, metadata) for part in condition)
    if key not in metadata:
        return False
    match condition:
        case {"$eq": wanted, **rest} if not rest:
            return _same(metadata[key], wanted)
        case {"$contains": wanted, **rest} if not rest:
            return contains(metadata[key], wanted if isinstance(wanted, list) else [wanted])
        case dict():
            return False
    return _same(metadata[key], condition)


def _compare(value: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return _same(value, operand) == (name == "$eq")
    if name not in _ORDERINGS:
        raise Invalid(f"filter: the operator {name} is not supported")
    try:
        return _ORDERINGS[name](value, operand)
    except TypeError:
        return False
