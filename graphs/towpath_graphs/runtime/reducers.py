"""Reducers for the keys of an agent's state."""

from typing import Any


def last(_old: Any, new: Any) -> Any:
    """Lets several tool calls of one reply write a key."""
    return new
