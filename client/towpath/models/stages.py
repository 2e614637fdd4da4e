"""Checks that the `needs` of a plan's tasks can be met."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

MOST_NEEDS = 100_000
NAMED = 20


def check_needs(tasks: Sequence[tuple[str | None, Sequence[str]]]) -> None:
    """Raise `ValueError` unless the tasks, each an id and its needs, can run in some order."""
    if sum(len(needs) for _, needs in tasks) > MOST_NEEDS:
        raise ValueError(f"the tasks can have at most {MOST_NEEDS:,} needs in all")
    needs_of: dict[str, Sequence[str]] = {}
    for name, needs in tasks:
        if name in needs_of:
            raise ValueError(f"two tasks have the id {name!r}")
        if name:
            needs_of[name] = needs
    for number, (name, needs) in enumerate(tasks, 1):
        if unknown := next((need for need in needs if need not in needs_of), None):
            known = f"The ids are: {_joined(list(needs_of), ', ')}" if needs_of else "No task has an id"
            raise ValueError(f"task {name or number!r} needs {unknown!r}, which is no task's id. {known}")
    try:
        TopologicalSorter(needs_of).prepare()
    except CycleError as error:
        raise ValueError(f"the tasks' needs form a cycle: {_joined(error.args[1][::-1], ' needs ')}") from None


def _joined(names: Sequence[str], between: str) -> str:
    return between.join([*names[:NAMED], *(["..."] if len(names) > NAMED else [])])
