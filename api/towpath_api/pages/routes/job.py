"""The read-only pages of one job: the job, a task, and the stream of changes."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from sse_starlette import EventSourceResponse, ServerSentEvent

from towpath.models.result import FileInfo
from towpath_api.errors import NotFound
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.sharing import live_links
from towpath_api.pages.controls import Restart, newest_answers
from towpath_api.pages.gauges import gauges
from towpath_api.pages.grid import GridQuery, grid_of
from towpath_api.pages.markdown import Links
from towpath_api.pages.templating import page_router, render
from towpath_api.pages.timeline import Axis
from towpath_api.pages.transcript import turns_of
from towpath_api.pages.tree import PAGE, Show, tree_of
from towpath_api.pages.viewer import Mount, Viewer
from towpath_api.state.snapshot import JobSnapshot
from towpath_api.state.status_text import waiting_text
from towpath_api.state.views import task_of
from towpath_store.files.job_path import JobPath

TURNS = 100
"""The newest turns of a transcript, unless all are asked for."""
STREAM_SECONDS = 300
"""A stream ends after this long. The browser then opens another, and its access is checked again."""
PAUSE = 0.1
LIFETIMES = (3_600, 86_400, 7 * 86_400, 30 * 86_400)
"""What the share form offers."""


def job_pages(jobs: Jobs, mount: Mount) -> APIRouter:
    router = page_router(mount.prefix)
    admitted: Any = Depends(mount.admit)
    lifetimes = sorted({min(seconds, jobs.settings.max_share_days * 86_400) for seconds in LIFETIMES})

    @router.get("")
    async def job_page(
        request: Request,
        rows: Annotated[GridQuery, Depends()],
        viewer: Viewer = admitted,
        show: Show = "all",
        page: Annotated[int, Query(ge=1)] = 1,
        keep: Annotated[list[str] | None, Query(max_length=PAGE)] = None,
    ) -> Response:
        snapshot = await jobs.snapshot(viewer.owner, viewer.job_id)
        tree = await asyncio.to_thread(tree_of, snapshot.tasks.values(), show, page, keep or ())
        shown = [row.record for row in tree.rows]
        job = jobs.view(snapshot, [*shown, *(task for task in snapshot.active[1:] if task.questions)])
        if job.status == "needs_input" and not viewer.controls:
            job.activity = waiting_text(snapshot, "its owner" if "token" in request.path_params else "a member")
        now, files = datetime.now(UTC), jobs.repository.files(snapshot.job_key)
        inputs, outputs = await files.listing(JobPath.INPUTS), await files.listing(JobPath.OUTPUTS)
        fetched = await files.listing(JobPath.WEB)
        for path in job.result.files if job.result else []:
            if not JobPath.is_output(path) and (info := await files.info(path)):
                outputs.append(info)
        return await asyncio.to_thread(
            render,
            request,
            "job.html",
            viewer=viewer,
            job=job,
            supervisor=task_of(snapshot.job.supervisor, snapshot.job),
            grid=await grid_of(jobs, snapshot, job, rows, now),
            tree=tree,
            tasks={task.id: task for task in job.tasks},
            statuses=Counter(job.task_counts),
            axis=await asyncio.to_thread(Axis.of, job, snapshot.records, now),
            gauges=gauges(job, snapshot.index.slots_taken, now, clock_runs=snapshot.job.clock_runs),
            answers=await asyncio.to_thread(newest_answers, snapshot.records) if viewer.controls else [],
            restart=await asyncio.to_thread(Restart.of, snapshot) if viewer.controls else None,
            link_expiries=await live_links(jobs, snapshot.job_key) if viewer.controls else [],
            links=_links(viewer, [*inputs, *fetched]),
            fetched=fetched,
            inputs=inputs,
            outputs=outputs,
            lifetimes=lifetimes,
            passages=_only_passages(snapshot),
            found={record.id: record.passages for record in shown if record.passages is not None},
            receipt=snapshot.gate_result.receipt if snapshot.gate_result and job.result else None,
        )

    @router.get("/tasks/{task_id}")
    async def task_page(request: Request, task_id: str, viewer: Viewer = admitted, whole: bool = False) -> Response:
        task = await jobs.task(viewer.owner, viewer.job_id, task_id)
        snapshot = await jobs.snapshot(viewer.owner, viewer.job_id)
        job, files, record = jobs.view(snapshot, ()), jobs.repository.files(snapshot.job_key), snapshot.find(task_id)
        written, turns = await files.listing(JobPath.task_folder(task.id)), turns_of(task.transcript)
        return await asyncio.to_thread(
            render,
            request,
            "task.html",
            viewer=viewer,
            job=job,
            task=task,
            answers=newest_answers([record] if record and viewer.controls else []),
            restart=await asyncio.to_thread(Restart.of, snapshot, record) if record and record.parent else None,
            needs=record.needs if record else {},
            passages=record.passages if record else None,
            turns=turns if whole else turns[-TURNS:],
            axis=await asyncio.to_thread(Axis.of, job, snapshot.records, datetime.now(UTC)),
            links=_links(viewer, list((await files.citable()).values())),
            files=[info for info in written if info.path != task.result_file],
        )

    @router.get("/access")
    async def still_readable(viewer: Viewer = admitted) -> Response:
        await jobs.snapshot(viewer.owner, viewer.job_id)
        return Response()

    @router.get("/events")
    async def events(viewer: Viewer = admitted) -> Response:
        return EventSourceResponse(_revisions(jobs, viewer, await jobs.snapshot(viewer.owner, viewer.job_id)))

    return router


async def _revisions(jobs: Jobs, viewer: Viewer, snapshot: JobSnapshot) -> AsyncIterator[ServerSentEvent]:
    """The job's revision, each time it changes. It goes on past a final status, which a retry may undo."""
    with suppress(NotFound):
        until = asyncio.get_running_loop().time() + STREAM_SECONDS
        while (left := until - asyncio.get_running_loop().time()) > 0:
            yield ServerSentEvent(str(snapshot.job.revision), retry=1000)
            await asyncio.sleep(PAUSE)
            snapshot = await jobs.next_after(viewer.owner, viewer.job_id, snapshot.job.revision, left)


def _links(viewer: Viewer, inputs: list[FileInfo]) -> Links:
    return Links(viewer.base, frozenset(JobPath.input_name(info.path) for info in inputs))


def _only_passages(snapshot: JobSnapshot) -> bool:
    """Whether the result is ranked passages and nothing else, so that its citations say all that its text does."""
    ranked = all(record.passages is not None for record in snapshot.tasks.values())
    return bool(snapshot.tasks) and ranked and not snapshot.job_request.spec.synthesize
