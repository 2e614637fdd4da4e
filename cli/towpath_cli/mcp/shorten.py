"""Keeps a tool's answer small enough for a model's context, however large the job is."""

import json
from itertools import islice
from typing import Any

ROOM = {"result": 16_000, "tasks": 14_000, "requests": 12_000, "items": 44_000}
"""The characters of JSON that each key of an answer may take."""
OTHER_ROOM = 2_000
SMALLEST_ITEM = 1_000
STEPS = ((12_000, 100), (4_000, 50), (1_000, 30), (300, 30), (100, 30), (300, 10), (100, 3), (40, 1))
"""How long a text may be, and how many entries a list may have, from the mildest cut to the hardest."""
FEWEST_KEYS = 30


def shortened(answer: dict[str, Any]) -> dict[str, Any]:
    """The answer, with `shortened` naming each key that was cut. A `text` comes in pages, and is left as it is."""
    fitted = {key: value if key == "text" else _fit_key(key, value) for key, value in answer.items()}
    cut = [key for key in answer if fitted[key] != answer[key]]
    return fitted | {"shortened": cut} if cut else answer


def _fit_key(key: str, value: Any) -> Any:
    if key != "items" or _size(value) <= ROOM[key]:
        return _fit(value, ROOM.get(key, OTHER_ROOM))
    return [_fit(item, max(ROOM[key] // len(value), SMALLEST_ITEM)) for item in value]  # its cursor counts on them all


def _fit(value: Any, room: int) -> Any:
    if _size(value) <= room:
        return value
    return next((cut for chars, entries in STEPS if _size(cut := _cut(value, chars, entries)) <= room), None)


def _cut(value: Any, chars: int, entries: int) -> Any:
    match value:
        case str() if len(value) > chars:
            return f"{value[:chars]}…"
        case list():
            return [_cut(each, chars, entries) for each in value[:entries]]
        case dict():
            return {key: _cut(each, chars, entries) for key, each in islice(value.items(), max(entries, FEWEST_KEYS))}
    return value


def _size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False))
