"""The text of a job's file as its agents read it."""

from towpath.models.result import FileText
from towpath.paths import clean_path
from towpath_api.errors import Conflict, Invalid, NotFound
from towpath_store.files.input_index import UNREAD
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.files.text import as_file_text


async def file_text(files: JobFiles, given: str) -> FileText:
    """`given` is a path of the files API, or an input's name as a citation gives it."""
    try:
        path = clean_path(given)
    except ValueError as error:
        raise Invalid(f"No file can have that name: {error}.") from error
    info = await files.info(path) or await files.info(JobPath.input(path))
    if info and info.problem == UNREAD:
        raise Conflict(f"The job has not read {path!r} yet.")
    if info is None or (found := await files.reading(info.path)) is None:
        raise NotFound(f"The job has no file {path!r}.")
    return as_file_text(info.path, found)
