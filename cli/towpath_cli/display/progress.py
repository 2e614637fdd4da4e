"""Shows a job as it changes: a live tree on a terminal, plain lines in a pipe, or JSON lines."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Protocol

from rich.console import Group
from rich.live import Live

from towpath import Job
from towpath_cli.display.formatting import doing, short, subject
from towpath_cli.display.terminal import console, emit_json, one_line, say
from towpath_cli.display.tree import job_tree


class Screen(Protocol):
    """Somewhere that a job's progress is shown."""

    def show(self, job: Job) -> None:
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

    def show(self, job: Job) -> None:
        self._job = job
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
        return Group(*job_tree(self._job, datetime.now(UTC), width=width, height=height - 4))


class PlainLines:
    """Prints a line for each thing that changed."""

    def __init__(self) -> None:
        self._last: dict[str, str] = {}

    def show(self, job: Job) -> None:
        for key, line in _states(job):
            if self._last.get(key) != line:
                self._last[key] = line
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
        if task.status != "queued" or task.attempts > 1:
            note = one_line(doing(task))
            line = f"task {short(task.id)} {task.status}: {one_line(task.worker)}, {one_line(subject(task), 80)}"
            yield task.id, f"{line} ({note})" if note else line
    yield job.id, f"job {short(job.id)} {job.status}: {one_line(job.activity.removeprefix('Failed: '), 400)}"
