"""Shows a job as it changes: a live tree on a terminal, plain lines in a pipe, or JSON lines."""

import contextlib
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Protocol

from rich.console import Group
from rich.live import Live

from towpath import Job, JobHandle, RowList, TowpathError
from towpath_cli.display.formatting import doing, is_batch, short, subject
from towpath_cli.display.rows import pace_facts, row_table
from towpath_cli.display.terminal import console, emit_json, one_line, say
from towpath_cli.display.tree import job_tree

LIVE_ROWS = 5
ROWS_SECONDS = 1
"""How often the first rows are read again, until none of them is pending."""
COUNT_SECONDS = 10
"""How often a pipe is told a map's counts."""


class Screen(Protocol):
    """Somewhere that a job's progress is shown."""

    def show(self, job: JobHandle) -> None:
        """Take the job's newest state."""

    def release(self) -> None:
        """Leave the terminal to other output, until the next `show`."""


def screen() -> Screen:
    """A live tree if stderr is a terminal, else plain lines."""
    out = console(stderr=True)
    return LiveTree() if out.is_terminal and not out.is_dumb_terminal else PlainLines()


class LiveTree:
    """Redraws the tree in place, and keeps its clock running between changes."""

    def __init__(self) -> None:
        self._job: Job | None = None
        self._live: Live | None = None
        self._rows = RowList(items=[])
        self._rows_due = 0.0

    def show(self, job: JobHandle) -> None:
        self._job = job
        unsettled = not self._rows.items or any(row.status == "pending" for row in self._rows.items)
        if job.is_map and job.rows and not job.finished and unsettled and time.monotonic() >= self._rows_due:
            self._rows_due = time.monotonic() + ROWS_SECONDS
            with contextlib.suppress(TowpathError):  # following the job meets the same error, and deals with it
                self._rows = job.list_rows(limit=LIVE_ROWS)
        if self._live is None:
            self._live = Live(console=console(stderr=True), get_renderable=self._draw, redirect_stdout=False)
            self._live.start(refresh=True)

    def release(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None

    def _draw(self) -> Group:
        assert self._job is not None
        width, height = console(stderr=True).size
        rows = [row_table(self._rows, width)] if self._rows.items and not self._job.finished else []
        room = height - 4 - (LIVE_ROWS + 1) * len(rows)
        return Group(*job_tree(self._job, datetime.now(UTC), width=width, height=room), *rows)


class PlainLines:
    """Prints a line for each thing that changed."""

    def __init__(self) -> None:
        self._last: dict[str, str] = {}
        self._counts_due = 0.0

    def show(self, job: Job) -> None:
        counting = job.rows and job.status == "running" and not job.provider_wait
        for key, line in _states(job):
            if self._last.get(key) != line and not (key == job.id and counting and time.monotonic() < self._counts_due):
                self._last[key] = line
                if key == job.id and counting:
                    self._counts_due = time.monotonic() + COUNT_SECONDS
                    line = " ".join([line, " · ".join(pace_facts(job, datetime.now(UTC)))]).rstrip()
                say(f"{datetime.now().astimezone():%H:%M:%S} {line}", "")

    def release(self) -> None:
        pass


class JsonLines:
    """Prints each state as one line on stdout."""

    def show(self, job: Job) -> None:
        emit_json(job, indent=None)

    def release(self) -> None:
        pass


def _states(job: Job) -> Iterator[tuple[str, str]]:
    for task in job.tasks:
        if (task.status != "queued" or task.attempts > 1) and not (job.rows and is_batch(task)):
            note = one_line(doing(task))
            line = f"task {short(task.id)} {task.status}: {one_line(task.worker)}, {one_line(subject(task), 80)}"
            yield task.id, f"{line} ({note})" if note else line
    yield job.id, f"job {short(job.id)} {job.status}: {one_line(job.activity.removeprefix('Failed: '), 400)}"
