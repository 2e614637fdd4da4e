"""The preview of a file that an agent wrote, and the image that it may show."""

import asyncio
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse

from towpath_api.errors import NotFound
from towpath_api.http.downloads import attachment
from towpath_api.jobs.jobs import Jobs
from towpath_api.pages.markdown import Links
from towpath_api.pages.previews import IMAGE_TYPES, excerpt_of, kind_of, suffix_of
from towpath_api.pages.templating import page_router, render
from towpath_api.pages.viewer import Mount, Viewer


def preview_routes(jobs: Jobs, mount: Mount) -> APIRouter:
    router = page_router(mount.prefix)
    admitted: Any = Depends(mount.admit)

    @router.get("/preview/{path:path}")
    async def preview_page(request: Request, path: str, viewer: Viewer = admitted) -> Response:
        snapshot = await jobs.snapshot(viewer.owner, viewer.job_id)
        files = jobs.repository.files(snapshot.job_key)
        if (info := await files.info(path)) is None or (kind := kind_of(info)) is None:
            raise NotFound(f"The job has no image, table or patch {path[:200]!r}.")
        text = None if kind == "image" else await files.text(info.path)
        return await asyncio.to_thread(
            render,
            request,
            "preview.html",
            viewer=viewer,
            job=snapshot.job,
            links=Links(viewer.base),
            info=info,
            kind=kind,
            excerpt=None if text is None else await asyncio.to_thread(excerpt_of, info, text),
        )

    @router.get("/preview-image/{path:path}")
    async def preview_image(path: str, viewer: Viewer = admitted) -> Response:
        """Whatever the bytes are, a browser can only draw them or save them."""
        files = await jobs.files(viewer.owner, viewer.job_id)
        if (info := await files.info(path)) is None or kind_of(info) != "image":
            raise NotFound(f"The job has no image {path[:200]!r}.")
        headers = attachment(info.path.rpartition("/")[2]) | {"Cache-Control": "private, no-cache"}
        return StreamingResponse(files.chunks(info.path), headers=headers, media_type=IMAGE_TYPES[suffix_of(info.path)])

    return router
