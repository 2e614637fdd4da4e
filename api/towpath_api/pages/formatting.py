"""Numbers, times and statuses as pages show them. `static/clock.js` updates the times in the same format."""

import json
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from towpath.models.job import JobSummary, Task
from towpath_store.task_record import Answer

STATUSES = {
    "queued": "Queued",
    "running": "Running",
    "needs_input": "Needs input",
    "succeeded": "Succeeded",
    "failed": "Failed",
    "cancelled": "Cancelled",
}
DECIDED = {
    "approve": "approved",
    "edit": "approved with edits",
    "reject": "rejected",
    "respond": "replied to",
    "answer": "answered",
    "message": "sent",
    "cancel": "cancelled",
    "retry": "retried",
}
UNITS = ((86_400, "d"), (3_600, "h"), (60, "m"), (1, "s"))


def duration(seconds: float) -> str:
    """The two largest units, such as `2h 5m`."""
    if 0 < seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 10:
        return f"{max(round(seconds, 1), 0):g}s"
    left = int(seconds)
    parts: list[str] = []
    for length, unit in UNITS:
        number, left = divmod(left, length)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return " ".join(parts[:2]).strip()


def lifetime(seconds: float) -> str:
    """Such as `7 days`."""
    whole = ((length, unit) for length, unit in ((86_400, "day"), (3_600, "hour")) if seconds % length == 0)
    return next((count(int(seconds // length), unit) for length, unit in whole), duration(seconds))


def relative(moment: datetime, now: datetime) -> str:
    """Such as `3h ago` or `in 2d`."""
    seconds = (now - moment).total_seconds()
    if abs(seconds) < 2:
        return "just now"
    span = next(f"{int(abs(seconds) // length)}{unit}" for length, unit in UNITS if abs(seconds) >= length)
    return f"{span} ago" if seconds > 0 else f"in {span}"


def stamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def amount(number: float) -> str:
    """Such as `950`, `12.4k` or `50M`."""
    for scale, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= scale * 0.9995:
            return f"{float(f'{number / scale:.3g}'):g}{suffix}"
    return f"{number:g}"


def money(dollars: float) -> str:
    return f"${dollars:.4f}" if 0 < dollars < 0.01 else f"${dollars:,.2f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def figure(number: float) -> str:
    """A number in full, as a form field takes it."""
    return str(int(number)) if number == int(number) else str(number)


def headline(text: str, most: int = 160) -> str:
    """The first line of a text, cut to a length."""
    line = text.strip().partition("\n")[0].strip()
    return line if len(line) <= most else f"{line[: most - 1].rstrip()}…"


def plain(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else as_json(value)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def gist(value: Any) -> str:
    """A tool call's arguments, or its answer, on one line and without JSON's punctuation."""
    if isinstance(value, dict | list):
        return " · ".join(map(gist, islice(value.values() if isinstance(value, dict) else value, 6)))
    return " ".join(plain(value)[:200].split())


def decided(answer: Answer) -> str:
    """Such as `Approved by ann`."""
    kinds = [DECIDED[each["type"]] for each in answer.value["decisions"]] if answer.actions else ["answered"]
    return " and ".join(dict.fromkeys(kinds)).capitalize() + (f" by {answer.by}" if answer.by else "")


def shown_status(shown: JobSummary | Task) -> str:
    """The status, or `partial` in place of `succeeded`."""
    return "partial" if shown.outcome == "partial" else shown.status


def subject(task: Task, prompt: str) -> str:
    """A task's label: its description or, where that only repeats the prompt, its share of the files."""
    if task.plan_id:
        return f"{task.plan_id}: {headline(task.description)}"
    if not task.inputs or not task.description.startswith(prompt[:1000]):
        return headline(task.description)
    return task.inputs[0] + (f" and {len(task.inputs) - 1:,} more" if task.inputs[1:] else "")


def outcome(task: Task) -> str:
    """The start of a task's result, without Markdown's markup."""
    return headline((task.result or "")[:400].replace("`", "").replace("**", "").lstrip("#>- \n")) or "done"
