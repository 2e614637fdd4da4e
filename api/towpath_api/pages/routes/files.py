"""A job's files: the list of them, one of them, a zip of them, and the receipt."""

import asyncio
import io
import time
import zipfile
from collections.abc import AsyncIterator
from math import ceil
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from towpath.models.result import FileInfo
from towpath_api.http.downloads import attachment, download
from towpath_api.jobs.jobs import Jobs
from towpath_api.pages.markdown import Links
from towpath_api.pages.templating import page_router, render
from towpath_api.pages.viewer import Mount, Viewer
from towpath_api.state.snapshot import JobSnapshot
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath

PAGE = 200
DOWNLOAD = r"files/[!-~]+|files\.zip(?:\?[!-~]*)?|table\.(?:csv|xlsx|jsonl)(?:\?[!-~]*)?|receipt"
"""The addresses below a job's that are downloads."""
Folder = Literal["all", "outputs", "tasks", "inputs", "web"]
ORDER = (JobPath.OUTPUTS, JobPath.TASKS, JobPath.INPUTS, JobPath.WEB)


def download_routes(jobs: Jobs, mount: Mount) -> APIRouter:
    router = page_router(mount.prefix)
    admitted: Any = Depends(mount.admit)

    @router.get("/files")
    async def files_page(
        request: Request,
        viewer: Viewer = admitted,
        folder: Folder = "all",
        page: Annotated[int, Query(ge=1)] = 1,
        start: Annotated[str | None, Query(alias="download", pattern=f"^(?:{DOWNLOAD})$")] = None,
    ) -> Response:
        snapshot = await jobs.snapshot(viewer.owner, viewer.job_id)
        folders = await _folders(jobs.repository.files(snapshot.job_key), snapshot)
        pages = max(ceil(len(folders[folder]) / PAGE), 1)
        page = min(page, pages)
        response = render(
            request,
            "files.html",
            viewer=viewer,
            job=snapshot.job,
            links=Links(viewer.base),
            files=folders[folder][(page - 1) * PAGE : page * PAGE],
            counts={name: len(each) for name, each in folders.items()},
            folder=folder,
            page=page,
            pages=pages,
        )
        if start:
            response.headers["Refresh"] = f"0; url={viewer.base}/{start}"
        return response

    @router.get("/files.zip")
    async def files_zip(viewer: Viewer = admitted, folder: Folder = "all") -> Response:
        snapshot = await jobs.snapshot(viewer.owner, viewer.job_id)
        files = jobs.repository.files(snapshot.job_key)
        body = _zipped(files, (await _folders(files, snapshot))[folder])
        headers = attachment(f"job-{viewer.job_id[:8]}-{folder}.zip")
        return StreamingResponse(body, headers=headers, media_type="application/zip")

    @router.get("/files/{path:path}")
    async def one_file(path: str, viewer: Viewer = admitted) -> Response:
        return await download(await jobs.files(viewer.owner, viewer.job_id), path)

    @router.get("/receipt")
    async def receipt(request: Request, viewer: Viewer = admitted) -> Response:
        names = {"decisions"} if "token" in request.path_params else None  # a visitor is not told who decided
        body = (await jobs.receipt(viewer.owner, viewer.job_id)).model_dump_json(indent=2, exclude=names)
        return Response(body, headers=attachment(f"receipt-{viewer.job_id[:8]}.json"), media_type="application/json")

    return router


async def _folders(files: JobFiles, snapshot: JobSnapshot) -> dict[str, list[FileInfo]]:
    """A file that the result delivers counts as an output. A task's result is on its page, and is no file."""
    receipt = snapshot.gate_result.receipt if snapshot.gate_result else None
    delivered = set(receipt.result.files if receipt else ())
    results = {entry.result_file for entry in snapshot.tasks.values()}
    folders: dict[str, list[FileInfo]] = {name: [] for name in ORDER}
    for info in await files.listing():
        if info.path in delivered:
            folders[JobPath.OUTPUTS].append(info)
        elif info.path not in results:
            folders[info.path.partition("/")[0]].append(info)
    return {"all": [info for each in folders.values() for info in each], **folders}


class _Pipe(io.RawIOBase):
    """Takes what a zip writes. It cannot seek, which makes `zipfile` write in one pass."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: Any) -> int:
        self._held += data
        return len(data)

    def drain(self) -> bytes:
        taken, self._held = bytes(self._held), bytearray()
        return taken


async def _zipped(files: JobFiles, chosen: list[FileInfo]) -> AsyncIterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for info in chosen:
            entry = zipfile.ZipInfo(info.path, time.gmtime()[:6])
            entry.compress_type, entry.file_size, entry.external_attr = zipfile.ZIP_DEFLATED, info.size, 0o644 << 16
            with archive.open(entry, "w") as member:
                async for chunk in files.chunks(info.path):
                    await asyncio.to_thread(member.write, chunk)
                    yield pipe.drain()
    yield pipe.drain()
