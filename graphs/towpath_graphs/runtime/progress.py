"""Lets a worker say how far it has come."""

import asyncio
from collections.abc import Generator
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.config import get_store

from towpath.models.job import TaskProgress
from towpath_graphs.runtime.context import current_run, in_event_loop, known_run, load_run
from towpath_graphs.runtime.store import ThreadedGraphStore

_reports: set[asyncio.Task[None]] = set()


class Reported:
    """What `report_progress` returns. Awaiting it is optional, so the same call suits sync and async code."""

    def __await__(self) -> Generator[Any, None, None]:
        return asyncio.sleep(0).__await__()


def report_progress(done: float, total: float | None = None, message: str | None = None) -> Reported:
    """Show a task's progress on the job's page. Call it from any tool or node. Outside a job it does nothing."""
    progress = TaskProgress(done=done, total=total, message=message and message[:500])
    if var_child_runnable_config.get() is None:
        return Reported()
    if run := known_run():
        run.report.progress = progress
        run.save_report_soon()
    elif in_event_loop():  # a plain graph, which has not loaded its context yet
        task = asyncio.create_task(_report(progress))
        _reports.add(task)
        task.add_done_callback(_forget)
    else:
        asyncio.run(_report(progress, ThreadedGraphStore(get_store())))
    return Reported()


def _forget(report: asyncio.Task[None]) -> None:
    _reports.discard(report)
    if not report.cancelled():
        report.exception()  # A report that outlives its run is refused, which is harmless.


async def _report(progress: TaskProgress, store: ThreadedGraphStore | None = None) -> None:
    if run := await (load_run(store) if store else current_run()):
        run.report.progress = progress
        await run.save_report()
