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
from towpath_api.jobs.jobs import Jobs
from towpath_api.pages.markdown import Links
from towpath_api.pages.templating import page_router, render
from towpath_api.pages.viewer import Visit, Way
from towpath_api.rest.files import attachment, download
from towpath_api.state.snapshot import Book
from towpath_store.files.job_files import JobFiles

PAGE = 200
Folder = Literal["all", "outputs", "tasks", "inputs"]
ORDER = ("outputs", "tasks", "inputs")


def download_routes(jobs: Jobs, way: Way) -> APIRouter:
    router = page_router(way.prefix)
    admitted: Any = Depends(way.admit)

    @router.get("/files")
    async def files_page(
        request: Request, visit: Visit = admitted, folder: Folder = "all", page: Annotated[int, Query(ge=1)] = 1
    ) -> Response:
        book = await jobs.book(visit.owner, visit.job_id)
        folders = await _folders(jobs.books.files(book.space), book)
        pages = max(ceil(len(folders[folder]) / PAGE), 1)
        page = min(page, pages)
        return render(
            request,
            "files.html",
            visit=visit,
            job=book.head,
            links=Links(visit.base),
            files=folders[folder][(page - 1) * PAGE : page * PAGE],
            counts={name: len(each) for name, each in folders.items()},
            folder=folder,
            page=page,
            pages=pages,
        )

    @router.get("/files.zip")
    async def files_zip(visit: Visit = admitted, folder: Folder = "all") -> Response:
        book = await jobs.book(visit.owner, visit.job_id)
        files = jobs.books.files(book.space)
        body = _zipped(files, (await _folders(files, book))[folder])
        headers = attachment(f"job-{visit.job_id[:8]}-{folder}.zip")
        return StreamingResponse(body, headers=headers, media_type="application/zip")

    @router.get("/files/{path:path}")
    async def one_file(path: str, visit: Visit = admitted) -> Response:
        return await download(await jobs.files(visit.owner, visit.job_id), path)

    @router.get("/receipt")
    async def receipt(visit: Visit = admitted) -> Response:
        body = (await jobs.receipt(visit.owner, visit.job_id)).model_dump_json(indent=2)
        return Response(body, headers=attachment(f"receipt-{visit.job_id[:8]}.json"), media_type="application/json")

    return router


async def _folders(files: JobFiles, book: Book) -> dict[str, list[FileInfo]]:
    """A file that the result delivers counts as an output. A task's result is on its page, and is no file."""
    receipt = book.verdict.receipt if book.verdict else None
    delivered = set(receipt.result.files if receipt else ())
    results = {entry.result_file for entry in book.tasks.values()}
    folders: dict[str, list[FileInfo]] = {name: [] for name in ORDER}
    for info in await files.listing():
        if info.path in delivered:
            folders["outputs"].append(info)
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
