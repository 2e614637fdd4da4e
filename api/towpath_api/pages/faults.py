"""Finds every wrong field of a form, though each check stops at the first."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from towpath_api.errors import Problem
from towpath_api.pages.forms import Fields

STAND_INS = {"prompt": "?", "cron": "0 0 * * *"}
"""Good values for the fields that cannot be left out."""


@asynccontextmanager
async def every_fault(fields: Fields, check: Callable[[Fields], Awaitable[object]]) -> AsyncIterator[None]:
    """When the block refuses some fields, run `check` without them, and add what it refuses, until it finds no more.

    `check` must store nothing.
    """
    try:
        yield
    except Problem as problem:
        found = problem.faults
        while found:
            wrong = {part for path in problem.faults for part in path.split(".")}
            rest = {name: text for name, text in fields.items() if name not in wrong}
            try:
                await check(STAND_INS | rest)
                break
            except Problem as another:
                found = {path: why for path, why in another.faults.items() if path not in problem.faults}
                problem.faults |= found
        raise
