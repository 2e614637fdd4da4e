"""A job as a tree of its tasks."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime

from rich.text import Text

from towpath import Job, Status, Task
from towpath_cli.display.formatting import (
    STATUS_STYLES,
    doing,
    duration,
    is_batch,
    short,
    shown_status,
    spend,
    status_text,
    subject,
)
from towpath_cli.display.rows import progress_line
from towpath_cli.display.terminal import one_line

URGENCY: tuple[Status, ...] = ("needs_input", "failed", "running", "queued", "cancelled", "succeeded")


def job_tree(job: Job, now: datetime, *, width: int, height: int | None = None) -> list[Text]:
    """The lines of the tree. Where they exceed `height`, the tasks that matter most stay and the rest are counted."""
    listed = [task for task in job.tasks if height is None or not (job.rows and is_batch(task))]
    shown = _chosen(listed, len(listed) if height is None else max(height - 3 - bool(job.rows), 1))
    children: dict[str | None, list[Task]] = defaultdict(list)
    for task in job.tasks:
        if task.id in shown:
            children[task.parent_id if task.parent_id in shown else None].append(task)
    counted = Counter[str](job.task_counts or (task.status for task in job.tasks))  # an older server sends no counts
    hidden = counted - Counter[str](task.status for task in job.tasks if task.id in shown)
    if _has_only_batches(job) and height is not None:
        hidden.clear()
    lines = [_headline(job, now), Text(one_line(job.activity, width))]
    lines += [progress_line(job, job.rows, now)] if job.rows else []
    lines += _branches(children, None, "", width, more=bool(hidden))
    if hidden:
        counts = ", ".join(f"{hidden[status]} {status}" for status in URGENCY if status in hidden)
        lines.append(Text(f"└─ {hidden.total()} more: {counts}", "dim"))
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return lines


def _has_only_batches(job: Job) -> bool:
    return job.is_map and all(map(is_batch, job.tasks))


def _headline(job: Job, now: datetime) -> Text:
    facts = [duration(((job.finished_at or now) - job.created_at).total_seconds()), spend(job.usage)]
    if job.progress.total and not job.is_map:
        facts.insert(0, f"{job.progress.done}/{job.progress.total} tasks")
    if wait := job.provider_wait:
        facts.append(f"waiting for {duration((now - wait.since).total_seconds())}")
    details = " · ".join(filter(None, facts))
    status = shown_status(job)
    return Text.assemble(STATUS_STYLES[status], " ", (short(job.id), "bold"), " ", status_text(status), " · ", details)


def _chosen(tasks: list[Task], room: int) -> set[str]:
    return {task.id for task in sorted(tasks, key=lambda task: URGENCY.index(task.status))[:room]}


def _branches(
    children: dict[str | None, list[Task]], parent: str | None, indent: str, width: int, *, more: bool = False
) -> Iterator[Text]:
    for task in children[parent]:
        last = task is children[parent][-1] and not more
        note = one_line(doing(task))
        yield Text.assemble(
            (indent + ("└─ " if last else "├─ "), "dim"),
            STATUS_STYLES[task.status],
            (f" {short(task.id)} ", "dim"),
            (one_line(task.worker, 24), "bold"),
            f" {one_line(subject(task), max(width // 3, 20) if note else width)}",
            (f"  {note}" if note else "", "red" if task.status == "failed" else "cyan"),
        )
        yield from _branches(children, task.id, indent + ("   " if last else "│  "), width)
