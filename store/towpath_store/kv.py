"""The few operations that Towpath needs of a host's key-value store."""

import json
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import orjson

Namespace = tuple[str, ...]
Value = dict[str, Any]
ESCAPED = "towpath_escaped"
FIRST_PAGE, LARGE_PAGE = 1_000, 100_000


class KeyValueStore(Protocol):
    """The store, as the API reaches it (through the SDK) and as a graph does (directly)."""

    async def get(self, namespace: Namespace, key: str) -> Value | None: ...

    async def get_many(self, namespace: Namespace, keys: Sequence[str]) -> list[Value | None]: ...

    async def put(self, namespace: Namespace, key: str, value: Value) -> None: ...

    async def put_many(self, namespace: Namespace, values: Mapping[str, Value]) -> None: ...

    async def delete(self, namespace: Namespace, keys: Sequence[str]) -> None: ...

    async def search(self, namespace: Namespace, where: Value | None = None) -> dict[str, Value]:
        """Return every matching item by key, those of nested namespaces too."""

    async def has_items(self, namespace: Namespace) -> bool:
        """Whether a search would find anything. The last label must not be the beginning of another one."""


class Found(NamedTuple):
    """An item as a store's search returns it."""

    namespace: Sequence[str]
    key: str
    value: Value


async def search_all(namespace: Namespace, page_of: Callable[[int, int], Awaitable[list[Found]]]) -> dict[str, Value]:
    """Every item of a search, which `page_of(limit, offset)` makes. Up to `LARGE_PAGE` come from a single query."""
    items = page = await page_of(FIRST_PAGE, 0)
    if len(page) == FIRST_PAGE:
        items = []
        while page := await page_of(LARGE_PAGE, len(items)):
            items += page
    # Some stores match the prefix as text, and so find `job` in `jobs`.
    return {item.key: unescaped(item.value) for item in items if tuple(item.namespace[: len(namespace)]) == namespace}


def escaped(value: Value) -> Value:
    """The value as any store can hold it. One with a U+0000 is put in base64, beside the fields for filters."""
    # The official host also rewrites the six characters of the escape, where they stand in a text.
    if b"\\u0000" not in (text := _json_of(value)):
        return value
    plain = {key: each for key, each in value.items() if isinstance(each, int | float) or _is_label(each)}
    return plain | {ESCAPED: b64encode(text).decode()}


def unescaped(stored: Value) -> Value:
    """The value that `escaped` was given."""
    return json.loads(b64decode(stored[ESCAPED])) if ESCAPED in stored else stored


def _json_of(value: Value) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # a model may give an integer past 64 bits, or half of a surrogate pair
        return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _is_label(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= 1024 and "\0" not in value
