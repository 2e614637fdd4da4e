"""The page that a citation leads to: the text of an input or a web page, beside the image of its page if it has one."""

import asyncio
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response

from towpath_api.errors import Invalid, NotFound
from towpath_api.jobs.jobs import Jobs
from towpath_api.pages.markdown import Links
from towpath_api.pages.templating import page_router, render
from towpath_api.pages.viewer import Mount, Viewer
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.reading import Reading, Unreadable

LINES = 400
"""Lines of an input that are shown at once."""
LINES_BEFORE = 60
MOST_PAGES = 3
"""Pages that are shown for a quote that spans them."""
IMAGE_HEADERS = {"Cache-Control": "private, no-cache", "X-Content-Type-Options": "nosniff"}

Number = Annotated[int, Query(ge=0, le=10**12)]


class Extent(NamedTuple):
    """The pages to show as images, all their lines (or the file's), and those of the lines that are shown."""

    pages: range
    within: range
    shown: range


def source_routes(jobs: Jobs, mount: Mount) -> APIRouter:
    router = page_router(mount.prefix)
    admitted: Any = Depends(mount.admit)

    @router.get("/source/{path:path}")
    async def source_page(
        request: Request,
        path: str,
        viewer: Viewer = admitted,
        line: Number = 0,
        last: Number = 0,
        start: Number = 0,
        page: Number = 0,
        image: Number = 0,
    ) -> Response:
        """An input's text, or with `image` that page as a PNG. What an agent wrote can only be downloaded."""
        snapshot = await jobs.snapshot(viewer.owner, viewer.job_id)
        files = jobs.repository.files(snapshot.job_key)
        fetched = await files.info(path) if JobPath.is_web(path) else None
        if (info := await files.info(JobPath.input(path)) or fetched) is None:
            raise NotFound(f"The job has no input {path[:200]!r}.")
        if image:
            return await _image(request, files, info.path, image, f'"{info.sha256}-{image}"')
        reading = await files.reading(info.path)
        if reading is None or (reading.text is None and not reading.can_render):
            raise Invalid(f"{path} cannot be shown as text: {info.problem}")
        lines = await asyncio.to_thread(reading.text.removesuffix("\n").split, "\n") if reading.text is not None else []
        extent = extent_of(reading, len(lines), range(line, max(line, last) + 1), start, page)
        return await asyncio.to_thread(
            render,
            request,
            "source.html",
            viewer=viewer,
            job=snapshot.job,
            links=Links(viewer.base),
            path=path,
            info=info,
            extent=extent,
            lines=[(number, lines[number - 1]) for number in extent.shown],
            total=len(lines),
            total_pages=max(len(reading.page_starts), 1),
            step=LINES,
            line=line,
            last=max(line, last),
        )

    return router


def extent_of(reading: Reading, total: int, quoted: range, start: int, page: int) -> Extent:
    """`page` and `start` are a page and a line that the reader turned to, or 0."""
    pages, within = range(0), range(1, total + 1)
    if reading.can_render:
        starts = [*(reading.page_starts or (1,)), total + 1]
        first = min(page or reading.page_of(start or quoted.start) or 1, len(starts) - 1)
        final = first if page or start else min(reading.page_of(quoted[-1]) or 1, first + MOST_PAGES - 1)
        pages = range(first, final + 1)
        within = range(starts[first - 1], min(starts[final], total + 1))
    wanted = start or (within.start if pages and len(within) <= LINES else quoted.start - LINES_BEFORE)
    top = max(min(wanted, within.stop - 1), within.start)
    return Extent(pages, within, range(top, min(top + LINES, within.stop)))


async def _image(request: Request, files: JobFiles, path: str, page: int, tag: str) -> Response:
    headers = IMAGE_HEADERS | {"ETag": tag}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    try:
        return Response(await files.page_image(path, page), headers=headers, media_type="image/png")
    except Unreadable as error:
        raise Invalid(f"Page {page} cannot be shown. {error}") from None
