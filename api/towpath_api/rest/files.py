"""Routes for a job's files."""

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from towpath.models.result import FileList, FileText
from towpath_api.auth.dependencies import Owner
from towpath_api.http.downloads import download
from towpath_api.http.problems import PROBLEMS, ProblemRoute
from towpath_api.jobs.file_text import file_text
from towpath_api.jobs.jobs import Jobs


def file_routes(jobs: Jobs) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["Jobs"], route_class=ProblemRoute, responses=PROBLEMS)

    @router.get("/files")
    async def list_files(owner: Owner, job_id: str) -> FileList:
        """Every file of the job. Paths start with `inputs/`, `web/`, `tasks/` or `outputs/`."""
        return FileList(items=await (await jobs.files(owner, job_id)).listing())

    @router.get("/files/{path:path}", response_class=StreamingResponse)
    async def download_file(owner: Owner, job_id: str, path: str) -> Response:
        """One file, byte for byte."""
        return await download(await jobs.files(owner, job_id), path)

    @router.get("/text/{path:path}")
    async def get_text(owner: Owner, job_id: str, path: str) -> FileText:
        """One file's text as agents read it, with its warnings. It is a 409 until the job has read the file."""
        return await file_text(await jobs.files(owner, job_id), path)

    return router
