"""Chooses the tasks that a page shows. A page holds a bounded number, so a job of any size stays quick."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from math import ceil
from typing import Literal

from towpath.models.job import FINAL, Task

PAGE = 50
Show = Literal["all", "active", "errors"]
URGENCY = {"needs_input": 0, "failed": 1, "running": 2, "queued": 3, "cancelled": 4, "succeeded": 5}


@dataclass(frozen=True)
class TreeRow:
    """A task, and its depth in the tree."""

    task: Task
    depth: int


@dataclass(frozen=True)
class Tree:
    """One page of tasks, with counts over all of them."""

    rows: list[TreeRow]
    show: Show
    page: int
    pages: int
    counts: dict[Show, int]
    statuses: Counter[str]


def has_errors(task: Task) -> bool:
    """Whether it has failed, now or on an earlier attempt."""
    return task.status == "failed" or any(event.kind == "retry" for event in task.timeline)


def tree_of(tasks: list[Task], show: Show = "all", page: int = 1, keep: Collection[str] = ()) -> Tree:
    """Children follow their parent. When one page cannot hold all, those that need attention come first.

    `keep` names the tasks that the reader has open. They stay, even once they belong to another page or filter.
    """
    known = {task.id for task in tasks}
    children: dict[str | None, list[Task]] = defaultdict(list)
    for task in sorted(tasks, key=lambda task: URGENCY[task.status]) if len(tasks) > PAGE else tasks:
        children[task.parent_id if task.parent_id in known else None].append(task)
    rows, stack = [], [(task, 0) for task in reversed(children[None])]
    while stack:
        task, depth = stack.pop()
        rows.append(TreeRow(task, depth))
        stack += [(child, depth + 1) for child in reversed(children.get(task.id, []))]
    chosen: dict[Show, list[TreeRow]] = {
        "all": rows,
        "active": [row for row in rows if row.task.status not in FINAL],
        "errors": [row for row in rows if has_errors(row.task)],
    }
    pages = max(ceil(len(chosen[show]) / PAGE), 1)
    page = min(page, pages)
    counts = {name: len(each) for name, each in chosen.items()}
    statuses = Counter[str](task.status for task in tasks)
    shown = {*keep, *(row.task.id for row in chosen[show][(page - 1) * PAGE : page * PAGE])}
    return Tree([row for row in rows if row.task.id in shown], show, page, pages, counts, statuses)
