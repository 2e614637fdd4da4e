"""Formats ids, durations, costs, tasks and input requests as short text."""

import json
from datetime import datetime
from typing import Any

from rich.text import Text

from towpath import InputRequest, JobSummary, Task, Usage
from towpath.models.approval import Approval
from towpath_store.map_request import BATCH_WORKER

SHORT_ID = 8
STATUS_STYLES = {
    "queued": ("○", "dim"),
    "running": ("●", "cyan"),
    "needs_input": ("?", "bold yellow"),
    "succeeded": ("✓", "green"),
    "partial": ("!", "yellow"),
    "blocked": ("✗", "red"),
    "failed": ("✗", "red"),
    "cancelled": ("-", "magenta"),
}
"""Each status's sign and style."""


def short(whole_id: str) -> str:
    return whole_id[:SHORT_ID]


def shown_status(job: JobSummary) -> str:
    """The status, or `partial` or `blocked` where that says more."""
    return (
        "partial"
        if job.outcome == "partial"
        else "blocked"
        if job.error and job.error.code == "blocked"
        else job.status
    )


def status_text(status: str) -> Text:
    return Text(status, STATUS_STYLES[status][1])


def duration(seconds: float) -> str:
    """The two largest units, such as `3h 05m`."""
    minutes, rest = divmod(max(int(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def spend(usage: Usage) -> str:
    """Tokens and cost. Empty while there are none."""
    cost = "" if usage.cost_usd is None else f", ${usage.cost_usd:,.{2 if usage.cost_usd >= 0.1 else 4}f}"
    return f"{usage.tokens:,} tokens{cost}" if usage.tokens else ""


def is_batch(task: Task) -> bool:
    """Its rows tell more than it does, so progress leaves it out."""
    return task.worker == BATCH_WORKER


def subject(task: Task) -> str:
    """What sets a task apart. Planned tasks often share a description, and differ in their files."""
    if task.plan_id:
        return f"{task.plan_id}: {task.description}"
    if not task.inputs:
        return task.description
    return task.inputs[0] + (f" and {len(task.inputs) - 1} more" if len(task.inputs) > 1 else "")


def doing(task: Task) -> str:
    """A task's progress, or why it failed."""
    parts = [f"attempt {task.attempts}"] if task.attempts > 1 else []
    if task.status == "failed" or (task.needs and task.error):
        parts.append(task.error or "")
    elif task.outcome == "partial":
        parts.append("partial")
    elif task.status in ("queued", "running"):
        if progress := task.progress:
            total = "" if progress.total is None else f"/{progress.total:g}"
            parts.append(f"{progress.done:g}{total} {progress.message or ''}".strip())
        parts.append(task.activity or "")
    return ", ".join(filter(None, parts))


def call_text(name: str | None, args: Any) -> str:
    return f"{name} {json.dumps(args, ensure_ascii=False)}"


def asked(request: InputRequest) -> str:
    """A request in full."""
    if approval := Approval.of(request.value):
        return "\n".join(f"Approve {call_text(action.name, action.args)}" for action in approval.actions)
    value = request.value
    if isinstance(value, dict) and list(value) == ["question"]:
        value = value["question"]
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"{text}\nThe answer must fit {json.dumps(request.response_schema)}" if request.response_schema else text


def local_time(at: datetime) -> str:
    """In this machine's time zone."""
    return f"{at.astimezone():%Y-%m-%d %H:%M %Z}"
