"""Prints jobs, tasks and results."""

import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from towpath import Decision, Job, JobHandle, JobSummary, Task, TaskDetail
from towpath_cli.display.formatting import (
    asked,
    call_text,
    duration,
    local_time,
    short,
    shown_status,
    spend,
    status_text,
)
from towpath_cli.display.rows import estimate_text, print_rows
from towpath_cli.display.terminal import PIPE_WIDTH, console, emit, emit_json, emit_table, one_line
from towpath_cli.display.tree import URGENCY, job_tree

STATUS_LINES = 30
STATUS_ROWS = 10


def most_urgent_tasks(job: JobHandle) -> list[Task]:
    """Fetch only as many tasks as `print_status` has room for. If not all fit, those that need attention come first."""
    if job.progress.total <= STATUS_LINES:
        return job.list_tasks().items if job.progress.total else []
    found: dict[str, Task] = {}
    for status in URGENCY:
        if job.task_counts.get(status) and (room := STATUS_LINES - len(found)):
            found |= {task.id: task for task in job.list_tasks(status=status, limit=room).items}
    return list(found.values())


def print_status(job: JobHandle, *, page: bool, everything: bool) -> None:
    """The tree and a map's first rows, then what the job was asked and what it needs."""
    out = console(stderr=False)
    width = out.width if out.is_terminal else PIPE_WIDTH
    for line in job_tree(job, datetime.now(UTC), width=width, height=None if everything else STATUS_LINES):
        out.print(line)
    if job.rows:
        emit("")
        print_rows(job.list_rows(limit=STATUS_ROWS))
    facts = [("Id", job.id), ("Prompt", one_line(job.prompt, 400)), ("Model", job.model or "none")]
    facts += [("Page", job.url)] if page else []
    facts += [("By", job.submitted_by)] if job.submitted_by else []
    facts += [("Meta", f"{key}={value}") for key, value in job.metadata.items()]
    tried = {attempt.channel: attempt.error or "told" for attempt in job.webhook_attempts}
    facts += [("Notify", f"{name}: {tried.get(name, 'not told yet')}") for name in job.notify]
    facts += [("Sample", estimate_text(job.estimate))] if job.estimate else []
    facts += [("Warning", warning) for warning in job.warnings]
    facts += [("Gap", gap) for gap in job.gaps]
    facts += [
        ("Check", f"{check.command or check.name}: {'; '.join(check.problems) or 'passed'}") for check in job.checks
    ]
    facts += [("File", path) for path in (job.result.files if job.result else [])]
    facts += [("Error", f"{job.error.code}: {job.error.message}")] if job.error else []
    facts += [("Decided", _decided(each)) for each in (job.decisions if everything else job.decisions[-STATUS_ROWS:])]
    facts += [("Request", f"{short(request.id)} {asked(request)}") for request in job.requests]
    emit("\n" + labelled(facts))


def print_task(task: TaskDetail) -> None:
    """One task with its transcript."""
    emit(" · ".join(filter(None, [f"{task.id} {task.status}", task.worker, spend(task.usage), task.error])))
    for message in task.transcript:
        lines = [
            message.text,
            *map(_call, message.tool_calls),
        ]
        emit(f"\n[{message.by or message.name or message.role}]\n" + "\n".join(filter(None, lines)))
    if not task.transcript:
        emit(f"\n{task.description}\n\n{task.result or ''}")


def print_jobs(jobs: Iterable[JobSummary]) -> None:
    """One line for each."""
    now = datetime.now(UTC)
    rows = (
        (
            short(job.id),
            status_text(shown_status(job)),
            f"{job.rows.done:,}/{job.rows.total:,} rows" if job.rows else f"{job.progress.done}/{job.progress.total}",
            duration((now - job.created_at).total_seconds()),
            spend(job.usage) or "-",
            job.prompt,
        )
        for job in jobs
    )
    emit_table(("ID", "STATUS", "TASKS", "AGE", "SPENT", "PROMPT"), rows)


def print_result(job: Job, *, data_first: bool = False) -> None:
    """The text or, where there is none or `data_first` is set, the data as JSON."""
    assert job.result is not None
    if sys.stdout.isatty() and sys.stderr.isatty():
        print()
    if job.result.data is not None and (data_first or not job.result.text.strip()):
        emit_json(job.result.data)
    else:
        emit(job.result.text)


def _call(call: dict[str, Any]) -> str:
    """With the arguments that ran, and any person's decision."""
    decision = call.get("decision", {})
    text = f"calls {call_text(call.get('name'), decision.get('args', call.get('args', {})))}"
    return f"{text} ({' by '.join(filter(None, [decision['type'], decision['by']]))})" if decision else text


def _decided(decision: Decision) -> str:
    """Such as `2030-01-02 09:00 UTC ann: reject publish (task 1a2b3c4d): Not yet.`"""
    who = f"{decision.by}: " if decision.by else ""
    task = decision.task_id and f"(task {short(decision.task_id)})"
    what = " ".join(filter(None, [decision.type, decision.tool, task]))
    return one_line(f"{local_time(decision.at)} {who}{what}" + (f": {decision.text}" if decision.text else ""), 400)


def labelled(facts: Iterable[tuple[str, str]]) -> str:
    """Labels in one column, and their texts in another."""
    return "\n".join(f"{label:<8}" + text.replace("\n", "\n" + " " * 8) for label, text in facts)
