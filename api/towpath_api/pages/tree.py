"""Chooses the tasks that a page shows. A page holds a bounded number, so a job of any size stays quick."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from math import ceil
from typing import Literal

from towpath_api.state.views import status_of
from towpath_store.task_record import TaskRecord

PAGE = 50
Show = Literal["all", "active", "errors"]
URGENCY = {"needs_input": 0, "failed": 1, "running": 2, "queued": 3, "cancelled": 4, "succeeded": 5}


@dataclass(frozen=True)
class TreeRow:
    """A task, and its depth in the tree."""

    record: TaskRecord
    depth: int


@dataclass(frozen=True)
class Tree:
    """One page of tasks, with counts over all of them."""

    rows: list[TreeRow]
    show: Show
    page: int
    pages: int
    counts: dict[Show, int]


def has_errors(task: TaskRecord) -> bool:
    """Whether it has failed, now or on an earlier attempt."""
    return task.phase == "failed" or any(kind == "retry" for _, kind, _ in task.timeline)


def tree_of(tasks: Collection[TaskRecord], show: Show = "all", page: int = 1, keep: Collection[str] = ()) -> Tree:
    """Children follow their parent. When one page cannot hold all, those that need attention come first.

    `keep` names the tasks that the reader has open. They stay, even once they belong to another page or filter.
    """
    known = {task.id for task in tasks}
    children: dict[str | None, list[TaskRecord]] = defaultdict(list)
    for task in sorted(tasks, key=lambda task: URGENCY[status_of(task)]) if len(tasks) > PAGE else tasks:
        children[task.parent if task.parent in known else None].append(task)
    rows, stack = [], [(task, 0) for task in reversed(children[None])]
    while stack:
        task, depth = stack.pop()
        rows.append(TreeRow(task, depth))
        stack += [(child, depth + 1) for child in reversed(children.get(task.id, []))]
    chosen: dict[Show, list[TreeRow]] = {
        "all": rows,
        "active": [row for row in rows if row.record.open],
        "errors": [row for row in rows if has_errors(row.record)],
    }
    pages = max(ceil(len(chosen[show]) / PAGE), 1)
    page = min(page, pages)
    counts = {name: len(each) for name, each in chosen.items()}
    shown = {*keep, *(row.record.id for row in chosen[show][(page - 1) * PAGE : page * PAGE])}
    return Tree([row for row in rows if row.record.id in shown], show, page, pages, counts)
