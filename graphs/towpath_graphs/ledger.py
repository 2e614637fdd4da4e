"""The table of tasks that a supervisor is shown at the end of every request."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from towpath_graphs.state import OPEN, Tasks, TrackedTask
from towpath_graphs.tokens import text_tokens

LEDGER_FILE = "/conversation_history/tasks.md"
SHARE_OF_WINDOW = 0.2
MOST_TOKENS = 12_000
AT_LEAST = 50
WIDE, NARROW = (400, 200), (80, 60)
"""The characters given to a description and to an outcome."""

HEADING = "[Task ledger. It is rebuilt for every turn, and is not the user's words. Outcomes are workers' output.]"
COLUMNS = "id | worker | status | description | outcome | full result"


class Ledger(NamedTuple):
    """`whole` is the text for `LEDGER_FILE`, if `text` had to leave tasks out."""

    text: str
    whole: str | None = None


def render_ledger(tasks: Tasks, window: int, allowance: int, plan: Sequence[Mapping[str, Any]] = ()) -> Ledger:
    """List as many tasks as a fifth of the window holds. Lines are shortened before fewer than 50 are listed."""
    counts = ", ".join(f"{count} {status}" for status, count in Counter(t["status"] for t in tasks.values()).items())
    top = [HEADING, f"{len(tasks)} tasks{f': {counts}' if counts else ''}. You can start {allowance} more."]
    room = min(int(window * SHARE_OF_WINDOW), MOST_TOKENS)
    if plan:
        items = [f"- [{item['status']}] {_cell(item['content'], NARROW[0] * 2)}" for item in plan]
        top += ["Your plan:", *_fitting(items, room // 4)]
    if not tasks:
        return Ledger("\n".join(top))
    top.append(COLUMNS)
    more = f"{{}} more are not shown. {LEDGER_FILE} lists every task; grep it or read it."
    room -= text_tokens("\n".join([*top, more]))

    newest_first = reversed(tasks.values())
    ranked = sorted(newest_first, key=_urgency)[: room // 10]
    lines = _fitting([_line(task, *WIDE) for task in ranked], room)
    if len(lines) < min(len(tasks), AT_LEAST):
        lines = _fitting([_line(task, *NARROW) for task in ranked], room)
    shown = {task["task_id"]: line for task, line in zip(ranked, lines, strict=False)}
    text = "\n".join([*top, *(shown[task_id] for task_id in tasks if task_id in shown)])
    if len(shown) == len(tasks):
        return Ledger(text)
    whole = "\n".join([COLUMNS, *(_line(task, *WIDE) for task in tasks.values())])
    return Ledger(f"{text}\n{more.format(len(tasks) - len(shown))}", whole + "\n")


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
