"""Chooses the tasks that a page shows. A page holds a bounded number, so a job of any size stays quick."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from math import ceil
from typing import Literal

from towpath.job import FINAL, Task

PAGE = 50
Show = Literal["all", "active", "errors"]
URGENCY = {"needs_input": 0, "failed": 1, "running": 2, "queued": 3, "cancelled": 4, "succeeded": 5}


@dataclass(frozen=True)
class Row:
    """`number` is the task's place in the order of launch."""

    task: Task
    number: int
    depth: int


@dataclass(frozen=True)
class Tree:
    """One page of tasks, with counts over all of them."""

    rows: list[Row]
    show: Show
    page: int
    pages: int
    counts: dict[Show, int]
    statuses: Counter[str]


def has_errors(task: Task) -> bool:
    """Whether it has failed, now or on an earlier attempt."""
    return task.status == "failed" or any(event.kind == "retry" for event in task.timeline)


def tree_of(tasks: list[Task], show: Show = "all", page: int = 1) -> Tree:
    """Children follow their parent. When one page cannot hold all, those that need a look come first."""
    numbers = {task.id: number for number, task in enumerate(tasks, 1)}
    children: dict[str | None, list[Task]] = defaultdict(list)
    for task in sorted(tasks, key=lambda task: URGENCY[task.status]) if len(tasks) > PAGE else tasks:
        children[task.parent_id if task.parent_id in numbers else None].append(task)
    rows, stack = [], [(task, 0) for task in reversed(children[None])]
    while stack:
        task, depth = stack.pop()
        rows.append(Row(task, numbers[task.id], depth))
        stack += [(child, depth + 1) for child in reversed(children.get(task.id, []))]
    chosen: dict[Show, list[Row]] = {
        "all": rows,
        "active": [row for row in rows if row.task.status not in FINAL],
        "errors": [row for row in rows if has_errors(row.task)],
    }
    pages = max(ceil(len(chosen[show]) / PAGE), 1)
    page = min(page, pages)
    counts = {name: len(each) for name, each in chosen.items()}
    statuses = Counter[str](task.status for task in tasks)
    return Tree(chosen[show][(page - 1) * PAGE : page * PAGE], show, page, pages, counts, statuses)
