"""Routes for a job's files."""

from urllib.parse import quote

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from towpath.models.result import FileList
from towpath.paths import clean_path
from towpath_api.auth.dependencies import Owner
from towpath_api.errors import Invalid, NotFound
from towpath_api.http.problems import PROBLEMS, ProblemRoute
from towpath_api.jobs.jobs import Jobs
from towpath_store.files.job_files import JobFiles


def attachment(name: str) -> dict[str, str]:
    """Headers that make a browser save a body. What an agent wrote is never rendered on our origin."""
    return {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
    }


async def download(files: JobFiles, path: str) -> Response:
    """One file, byte for byte."""
    try:
        info = await files.info(clean_path(path))
    except ValueError as error:
        raise Invalid(f"No file can have that name: {error}.") from error
    if info is None:
        raise NotFound(f"The job has no file {path!r}.")
    headers = attachment(info.path.rpartition("/")[2]) | {"ETag": f'"{info.sha256}"'}
    return StreamingResponse(files.chunks(info.path), headers=headers, media_type="application/octet-stream")


def file_routes(jobs: Jobs) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs/{job_id}/files", tags=["Jobs"], route_class=ProblemRoute, responses=PROBLEMS)

    @router.get("")
    async def list_files(owner: Owner, job_id: str) -> FileList:
        """Every file of the job. Paths start with `inputs/`, `tasks/` or `outputs/`."""
        return FileList(items=await (await jobs.files(owner, job_id)).listing())

    @router.get("/{path:path}", response_class=StreamingResponse)
    async def download_file(owner: Owner, job_id: str, path: str) -> Response:
        """One file, byte for byte."""
        return await download(await jobs.files(owner, job_id), path)

    return router
