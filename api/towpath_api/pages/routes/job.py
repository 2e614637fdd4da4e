"""The read-only pages of one job: the job, a task, the lines that a citation quotes, and the news of a change."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from sse_starlette import EventSourceResponse, ServerSentEvent

from towpath.models.result import FileInfo
from towpath_api.errors import Invalid, Missing
from towpath_api.jobs.jobs import Jobs
from towpath_api.pages.gauges import gauges
from towpath_api.pages.markdown import Links
from towpath_api.pages.templating import page_router, render
from towpath_api.pages.timeline import Axis
from towpath_api.pages.transcript import turns_of
from towpath_api.pages.tree import PAGE, Show, tree_of
from towpath_api.pages.viewer import Visit, Way
from towpath_api.state.snapshot import Book
from towpath_api.state.views import task_of

LINES = 400
"""Lines of an input on one page."""
LINES_BEFORE = 60
TURNS = 100
"""The newest turns of a transcript, unless all are asked for."""
STREAM_SECONDS = 300
"""A stream ends after this long. The browser then opens another, and its access is checked again."""
PAUSE = 0.1
LIFETIMES = (3_600, 86_400, 7 * 86_400, 30 * 86_400)
"""What the share form offers."""


def view_routes(jobs: Jobs, way: Way) -> APIRouter:
    router = page_router(way.prefix)
    admitted: Any = Depends(way.admit)
    lifetimes = sorted({min(seconds, jobs.settings.max_share_days * 86_400) for seconds in LIFETIMES})

    @router.get("")
    async def job_page(
        request: Request,
        visit: Visit = admitted,
        show: Show = "all",
        page: Annotated[int, Query(ge=1)] = 1,
        keep: Annotated[list[str] | None, Query(max_length=PAGE)] = None,
    ) -> Response:
        book = await jobs.book(visit.owner, visit.job_id)
        job, now, files = jobs.view(book), datetime.now(UTC), jobs.books.files(book.space)
        inputs, outputs = await files.listing("inputs"), await files.listing("outputs")
        for path in job.result.files if job.result else []:
            if not path.startswith("outputs/") and (info := await files.info(path)):
                outputs.append(info)
        return await asyncio.to_thread(
            render,
            request,
            "job.html",
            visit=visit,
            job=job,
            supervisor=task_of(book.head.supervisor, book.head),
            tree=tree_of(job.tasks, show, page, keep or ()),
            axis=Axis.of(job, now),
            gauges=gauges(job, now),
            links=_links(visit, inputs),
            inputs=inputs,
            outputs=outputs,
            lifetimes=lifetimes,
            passages=_only_passages(book),
            found={entry.id: entry.passages for entry in book.tasks.values() if entry.passages is not None},
            receipt=book.verdict.receipt if book.verdict and job.result else None,
        )

    @router.get("/tasks/{task_id}")
    async def task_page(request: Request, task_id: str, visit: Visit = admitted, whole: bool = False) -> Response:
        task = await jobs.task(visit.owner, visit.job_id, task_id)
        book = await jobs.book(visit.owner, visit.job_id)
        job, files, entry = jobs.view(book), jobs.books.files(book.space), book.find(task_id)
        written, turns = await files.listing(f"tasks/{task.id}"), turns_of(task.transcript)
        return await asyncio.to_thread(
            render,
            request,
            "task.html",
            visit=visit,
            job=job,
            task=task,
            passages=entry.passages if entry else None,
            turns=turns if whole else turns[-TURNS:],
            axis=Axis.of(job, datetime.now(UTC)),
            links=_links(visit, await files.listing("inputs")),
            files=[info for info in written if info.path != task.result_file],
        )

    @router.get("/source/{path:path}")
    async def source_page(
        request: Request,
        path: str,
        visit: Visit = admitted,
        line: Annotated[int, Query(ge=0)] = 0,
        last: Annotated[int, Query(ge=0)] = 0,
        start: Annotated[int, Query(ge=0)] = 0,
    ) -> Response:
        """An input's text. What an agent wrote has no such page: it can only be downloaded."""
        book = await jobs.book(visit.owner, visit.job_id)
        files = jobs.books.files(book.space)
        if (info := await files.info(f"inputs/{path}")) is None:
            raise Missing(f"The job has no input {path[:200]!r}.")
        if (text := await files.text(info.path)) is None:
            raise Invalid(f"{path} cannot be shown as text: {info.problem}")
        lines = await asyncio.to_thread(text.removesuffix("\n").split, "\n")
        first = min(start or max(line - LINES_BEFORE, 1), len(lines))
        return await asyncio.to_thread(
            render,
            request,
            "source.html",
            visit=visit,
            job=book.head,
            links=Links(visit.base),
            path=path,
            info=info,
            lines=list(enumerate(lines[first - 1 : first - 1 + LINES], first)),
            total=len(lines),
            step=LINES,
            line=line,
            last=max(line, last),
        )

    @router.get("/events")
    async def events(visit: Visit = admitted) -> Response:
        return EventSourceResponse(_revisions(jobs, visit, await jobs.book(visit.owner, visit.job_id)))

    return router


async def _revisions(jobs: Jobs, visit: Visit, book: Book) -> AsyncIterator[ServerSentEvent]:
    """The job's revision, each time it changes. It goes on past a final status, which a retry may undo."""
    with suppress(Missing):
        until = asyncio.get_running_loop().time() + STREAM_SECONDS
        while (left := until - asyncio.get_running_loop().time()) > 0:
            yield ServerSentEvent(str(book.head.revision), retry=1000)
            await asyncio.sleep(PAUSE)
            book = await jobs.next_after(visit.owner, visit.job_id, book.head.revision, left)


def _links(visit: Visit, inputs: list[FileInfo]) -> Links:
    return Links(visit.base, frozenset(info.path.removeprefix("inputs/") for info in inputs))


def _only_passages(book: Book) -> bool:
    """Whether the result is ranked passages and nothing else, so that its citations say all that its text does."""
    ranked = [entry.passages is not None for entry in book.tasks.values()]
    return bool(ranked) and all(ranked) and not book.brief.spec.synthesize
