"""Sends a job's file as a download, for the job API and the pages alike."""

from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse

from towpath.paths import clean_path
from towpath_api.errors import Invalid, NotFound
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
