"""Turns the record of a job that an earlier release stored into today's format.

A record is upgraded as it is read, and is stored in today's format with its next change. Nothing is rewritten at
start-up, so an upgrade cannot be left half done, and a job that is only read stays as the earlier release can open it.
"""

from collections.abc import Callable

from towpath_store.job_record import FORMAT, JobRecord
from towpath_store.kv import Value


class NewerFormat(Exception):
    """The job was stored by a later release than this one."""

    def __init__(self) -> None:
        super().__init__("This job was stored by a newer release of Towpath. Upgrade to open it.")


def _to_format_2(stored: Value) -> Value:
    """Format 2 keeps inputs as blobs, and its new fields have defaults.

    The inputs of a job of format 1 stay where they are, each with the text that its citations count lines in.
    `JobFiles` reads both layouts, and a follow-up copies original and text into blobs.

    Format 1 notes failed tasks only in the status sentence, as in "Delivered after 3 tasks (1 failed).".
    """
    return stored | {"format": 2, "partial": stored.get("activity", "").endswith(" failed).")}


STEPS: dict[int, Callable[[Value], Value]] = {1: _to_format_2}
"""By the format that each one reads."""


def upgraded(stored: Value, *, allow_newer: bool = False) -> JobRecord:
    """The job record in today's format. Raises `NewerFormat` if it has a later one, unless that is allowed."""
    if stored["format"] > FORMAT and not allow_newer:
        raise NewerFormat
    while stored["format"] < FORMAT:
        stored = STEPS[stored["format"]](stored)
    return JobRecord.model_validate(stored)
