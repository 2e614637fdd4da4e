"""Pydantic's validation errors as one line for a user."""

from collections.abc import Mapping, Sequence
from typing import Any

SHOWN_ERRORS = 5
LONGEST_KEY = 100


def validation_text(
    errors: Sequence[Mapping[str, Any]], *, whole: str = "", unknown_key: str = "is not a known key"
) -> str:
    """Name each field at fault, and never repeat its value. `whole` is the name for the value as a whole."""
    lines = []
    for error in errors[:SHOWN_ERRORS]:
        field = ".".join(str(part)[:LONGEST_KEY] for part in error["loc"]) or whole
        reason = unknown_key if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
        lines.append(f"{field}: {reason}" if field else reason)
    return "; ".join(lines)
