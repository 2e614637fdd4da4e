"""Prints schedules."""

from collections.abc import Iterable
from datetime import datetime

from towpath import JobList, Schedule
from towpath_cli.display.formatting import short
from towpath_cli.display.reports import labelled, print_jobs
from towpath_cli.display.terminal import emit, emit_table, one_line
from towpath_store.map_request import field_names


def print_schedules(schedules: Iterable[Schedule]) -> None:
    """One line for each."""
    rows = (
        (short(each.id), each.cron, each.timezone, next_run(each), _last_run(each, 40), each.job.prompt)
        for each in schedules
    )
    emit_table(("ID", "CRON", "ZONE", "NEXT", "LAST", "PROMPT"), rows)


def print_schedule(schedule: Schedule, recent: JobList) -> None:
    """One schedule in full, and then its newest jobs."""
    job = schedule.job
    limits = job.limits.model_dump(exclude_none=True)
    facts = [
        ("Id", schedule.id),
        ("When", f"{schedule.description} ({schedule.cron}, {schedule.timezone})"),
        ("Overlap", schedule.overlap),
        ("Prompt", job.prompt),
        *([("Model", job.model)] if job.model else []),
        *(("Field", name) for name in (field_names(job.map.item_schema) if job.map else ())),
        *(("Input", path) for path in schedule.input_sizes),
        *(("Folder", name) for name in job.folders),
        *(("Notify", name) for name in job.notify),
        ("Limits", "\n".join(f"{name} {number:,.12g}" for name, number in limits.items())),
        ("Next", "\n".join(map(_exact, schedule.next_runs)) or next_run(schedule)),
        ("Last", _last_run(schedule, 600)),
        ("Jobs", f"towpath list --meta schedule_id={schedule.id}"),
    ]
    emit(labelled(facts))
    if recent.items:
        emit("")
        print_jobs(recent.items)


def next_run(schedule: Schedule) -> str:
    """In this machine's time zone."""
    if schedule.next_run_at is None:
        return "paused" if schedule.paused else "never"
    return f"{schedule.next_run_at.astimezone():%Y-%m-%d %H:%M %Z}"


def _exact(at: datetime) -> str:
    return f"{at:%a} {at.isoformat(' ', 'seconds')}"


def _last_run(schedule: Schedule, width: int) -> str:
    run = schedule.last_run
    return one_line(f"{run.outcome}: {run.error or short(run.job_id or '')}", width) if run else "-"
