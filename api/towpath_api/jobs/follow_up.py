"""What a job with `after` takes over from the earlier job."""

import io
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from towpath_api.errors import Invalid
from towpath_api.state.reading import with_members
from towpath_api.state.snapshot import JobSnapshot
from towpath_api.storage.deletion import delete_job
from towpath_api.storage.repository import JobRepository
from towpath_store.files.job_files import Upload
from towpath_store.files.job_path import JobPath, delivered_names, is_earlier_delivery
from towpath_store.job_record import PREVIOUS
from towpath_store.namespaces import JobKey

RESULT_CHARS = 6_000


@dataclass(frozen=True)
class Inheritance:
    """`files` gives each file of the earlier job its name here. `folder` holds what that job delivered."""

    files: dict[str, str] = field(default_factory=dict)
    result: list[Upload] = field(default_factory=list)
    folder: str = PREVIOUS
    note: str = ""
    """A paragraph of the supervisor's opening."""


async def inheritance(
    repository: JobRepository, earlier: JobSnapshot | None, taken: Collection[str], folders: Sequence[str]
) -> Inheritance:
    """A new file wins over the earlier one of its name and that one's members. So does a folder that is named anew."""
    if earlier is None:
        return Inheritance()
    if earlier.job.open:
        raise Invalid(f"`after` needs a finished job, and {earlier.job.id} is {earlier.job.status}.")
    files, request = repository.files(earlier.job_key), earlier.job_request
    names = {info.path: JobPath.input_name(info.path) for info in await files.listing(JobPath.INPUTS)}
    gone = {
        path
        for path, name in names.items()
        if name in taken
        or name.partition("/")[0] in folders
        or (request.spec.after and is_earlier_delivery(name, request.previous_folder))
    }
    gone = with_members(await files.inputs.all(), gone)
    kept = {path: name for path, name in names.items() if path not in gone}
    folder = _free_folder(kept.values(), folders)
    receipt = earlier.gate_result and earlier.gate_result.receipt
    written = [info.path for info in await files.listing(JobPath.OUTPUTS)]
    of_tasks = filter(JobPath.is_task_file, receipt.outputs if receipt else ())
    written += [path for path in of_tasks if await files.info(path)]
    outputs = {path: f"{folder}/{JobPath.OUTPUTS}/{name}" for path, name in delivered_names(written).items()}
    kept |= {path: name for path, name in outputs.items() if name not in taken}

    text, name = (
        receipt.result.text if receipt and earlier.job.status == "succeeded" else "",
        f"{folder}/{JobPath.EARLIER_RESULT}",
    )
    whole = JobPath.for_model(JobPath.input(name))
    ending = f"Its result, whole in {whole}:\n{text[:RESULT_CHARS]}" if text else "It gave no result."
    result = [Upload(name, partial(io.BytesIO, text.encode()))] if text and name not in taken else []
    return Inheritance(
        kept, result, folder, f"This follows an earlier job, which asked: {earlier.job.prompt}\n{ending}"
    )


async def copy_earlier(repository: JobRepository, job_key: JobKey, earlier: JobSnapshot, names: dict[str, str]) -> None:
    """Give a follow-up the earlier job's files, or refuse it if that job is deleted meanwhile."""
    with suppress(FileNotFoundError):
        await repository.files(job_key).copy_from(repository.files(earlier.job_key), names)
        await repository.files(job_key).web.copy_from(repository.files(earlier.job_key).web, _cited_pages(earlier))
        # A deletion removes the job record before any file, so if it is still there, `names` was complete.
        if await repository.is_stored(earlier):
            return
    await delete_job(repository, job_key)
    raise Invalid(f"`after` names no job. The job {earlier.job.id} has just been deleted.")


def _cited_pages(earlier: JobSnapshot) -> list[str]:
    """The web pages that the earlier result names, so that the follow-up can cite them again."""
    if not (receipt := earlier.gate_result and earlier.gate_result.receipt):
        return []
    cited = {citation.path for citation in receipt.result.citations}
    return [path for path in receipt.web if path in cited or path.partition("/")[2] in receipt.result.text]


def _free_folder(names: Collection[str], folders: Sequence[str]) -> str:
    """`previous`, unless the user's own files are where the earlier job's delivery would go."""
    return next(
        folder
        for folder in (PREVIOUS if number == 1 else f"{PREVIOUS}-{number}" for number in count(1))
        if folder not in folders and not any(name == folder or is_earlier_delivery(name, folder) for name in names)
    )
