"""The text of a supervisor's table of tasks, and of the changes to it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from towpath_graphs.model.tokens import text_tokens
from towpath_graphs.tasks.state import OPEN, Tasks, TrackedTask

TABLE_FILE = "/conversation_history/tasks.md"
SHARE_OF_WINDOW = 0.2
MOST_TOKENS = 12_000
AT_LEAST = 50
WIDE, NARROW = (400, 200), (80, 60)
"""The characters given to a description and to an outcome."""

HEADING = "[Task ledger. These are not the user's words, and outcomes are workers' output. Changes follow later.]"
CHANGES = "[Task ledger: changes. Not the user's words.]"
COLUMNS = "id | worker | status | description | outcome | full result"
MORE = f"{{}} more are not shown. {TABLE_FILE} lists every task; grep it or read it."


class TaskTable(NamedTuple):
    """The table is `partial` if `text` had to leave tasks out, and points to `TABLE_FILE` for them."""

    text: str
    partial: bool = False


def render_task_table(tasks: Tasks, window: int, allowance: int, plan: Sequence[Mapping[str, Any]] = ()) -> TaskTable:
    """List as many tasks as a fifth of the window holds. Lines are shortened before fewer than 50 are listed."""
    top, room = [HEADING, _counts(tasks, allowance)], _room(window)
    if plan:
        items = [f"- [{item['status']}] {_cell(item['content'], NARROW[0] * 2)}" for item in plan]
        top += ["Your plan:", *_fitting(items, room // 4)]
    return _table([*top, COLUMNS], tasks, room, _line) if tasks else TaskTable("\n".join(top))


def render_changes(tasks: Tasks, changed: Tasks, just_told: str, window: int, allowance: int) -> TaskTable:
    """A row for each task that has changed. Only one whose outcome is not in `just_told` gets every column."""

    def line(task: TrackedTask, description: int, outcome: int) -> str:
        if task.get("outcome") and task["task_id"] not in just_told:
            return _line(task, description, outcome)
        return " | ".join([task["task_id"], task["agent_name"], task["status"]])

    return _table([CHANGES, _counts(tasks, allowance)], changed, _room(window), line)


def render_every_task(tasks: Tasks) -> str:
    """The text of `TABLE_FILE`."""
    return "\n".join([COLUMNS, *(_line(task, *WIDE) for task in tasks.values())]) + "\n"


def _room(window: int) -> int:
    return min(int(window * SHARE_OF_WINDOW), MOST_TOKENS)


def _counts(tasks: Tasks, allowance: int) -> str:
    counts = ", ".join(f"{count} {status}" for status, count in Counter(t["status"] for t in tasks.values()).items())
    return f"{len(tasks)} tasks{f': {counts}' if counts else ''}. You can start {allowance} more."


def _table(top: list[str], tasks: Tasks, room: int, line: Callable[[TrackedTask, int, int], str]) -> TaskTable:
    room -= text_tokens("\n".join([*top, MORE]))
    newest_first = reversed(tasks.values())
    ranked = sorted(newest_first, key=_urgency)[: room // 10]
    lines = _fitting([line(task, *WIDE) for task in ranked], room)
    if len(lines) < min(len(tasks), AT_LEAST):
        lines = _fitting([line(task, *NARROW) for task in ranked], room)
    shown = {task["task_id"]: text for task, text in zip(ranked, lines, strict=False)}
    text = "\n".join([*top, *(shown[task_id] for task_id in tasks if task_id in shown)])
    if len(shown) == len(tasks):
        return TaskTable(text)
    return TaskTable(f"{text}\n{MORE.format(len(tasks) - len(shown))}", partial=True)


def _urgency(task: TrackedTask) -> int:
    return 0 if task["status"] in ("error", "waiting") else 1 if task["status"] in OPEN else 2


def _fitting(lines: list[str], room: int) -> list[str]:
    for count, line in enumerate(lines):
        if (room := room - text_tokens(line) - 1) < 0:
            return lines[:count]
    return lines


def _line(task: TrackedTask, description: int, outcome: int) -> str:
    ended = task["status"] not in OPEN
    cells = [task["task_id"], task["agent_name"], task["status"], _cell(task["description"], description)]
    cells += [_cell(task.get("outcome", ""), outcome), task.get("result_file", "") if ended else ""]
    return " | ".join(cell or "-" for cell in cells)


def _cell(text: str, width: int) -> str:
    flat = " ".join(text[: width * 2].split()).replace("|", "¦")
    return flat if len(flat) <= width and len(text) <= width * 2 else flat[:width] + "..."
