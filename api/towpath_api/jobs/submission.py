"""Accepts a job. When this returns, the job is stored, and no crash loses it."""

import asyncio
import io
import json
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext, suppress
from dataclasses import dataclass
from functools import partial

from towpath.models.result import FileInfo
from towpath.models.spec import JobSpec
from towpath.paths import clean_path
from towpath_api.errors import Invalid
from towpath_api.host import thread_metadata
from towpath_api.host.graph_info import GraphInfos
from towpath_api.jobs.validation import validate_and_plan
from towpath_api.state.new_job import new_job
from towpath_api.state.snapshot import JobSnapshot
from towpath_api.storage.deletion import delete_job
from towpath_api.storage.repository import JobRepository
from towpath_store.files.blobs import Content
from towpath_store.files.job_files import Upload, new_input_paths, scan_uploads
from towpath_store.files.job_path import JobPath
from towpath_store.job_record import JobRequest
from towpath_store.namespaces import JobKey, owner_label
from towpath_store.receipts import canonical_sha256

KEYED_JOBS = uuid.UUID("0b8f6c52-3f0a-4f5e-8d3b-746f77706174")
LISTED_INPUTS = 20
PREVIOUS = "previous"
"""The folder of a follow-up's inputs that holds what the earlier job delivered."""
PREVIOUS_RESULT = f"{PREVIOUS}/result.md"
PREVIOUS_CHARS = 6_000
SMALL_UPLOAD_BYTES = 64 * 1024
"""A second copy of less than this costs less than a lock does."""


@dataclass(frozen=True)
class Submission:
    """A job as it arrives. `earlier` is the job that its `after` names."""

    owner: str
    spec: JobSpec
    uploads: Sequence[Upload] = ()
    idempotency_key: str | None = None
    base_url: str = ""
    earlier: JobSnapshot | None = None

    @property
    def job_key(self) -> JobKey:
        """A key names its job, so a replay finds the first one, on any replica."""
        label = owner_label(self.owner)
        keyed = self.idempotency_key and uuid.uuid5(KEYED_JOBS, f"{label}:{self.idempotency_key}")
        return JobKey(label, str(keyed or uuid.uuid4()))


async def accept(
    repository: JobRepository,
    graph_infos: GraphInfos,
    submission: Submission,
    job_key: JobKey,
    place: AbstractAsyncContextManager[None],
) -> JobSnapshot:
    """Store the job, or return the one that its idempotency key already names. Only a new job takes `place`."""
    uploads = _uploads(submission)
    contents = await asyncio.to_thread(scan_uploads, uploads) if uploads else []
    fingerprint = await asyncio.to_thread(_fingerprint, submission.spec, contents) if submission.idempotency_key else ""
    async with (
        await _upload_lock(repository, job_key, contents),
        await repository.lock(job_key.job),
        AsyncExitStack() as held,
    ):
        if (
            submission.idempotency_key
            and (known := await repository.load_for_update(job_key))
            and not known.job.deleting
        ):
            if known.job_request.fingerprint != fingerprint:
                raise Invalid("This Idempotency-Key has already been used for a different job.")
            return known
        await held.enter_async_context(place)
        inherited = await _inherited(repository, submission.earlier, {upload.path for upload in uploads})
        paths = await _input_paths(uploads, inherited, submission.earlier)
        spec, model = await validate_and_plan(submission.spec, paths, graph_infos)
        worker_tools = await graph_infos.worker_tools() if spec.synthesize else {}

        if submission.idempotency_key and await repository.store(job_key).is_active():
            await delete_job(repository, job_key)  # what a try that was cut short left behind
        await repository.mark_active(job_key)
        if worker_tools:
            await repository.store(job_key).put_worker_tools(worker_tools)
        files = repository.files(job_key)
        if earlier := submission.earlier:
            await _copy_earlier(repository, job_key, earlier, inherited)
            contents += scan_uploads(_previous_result(earlier, set(paths)))
        if contents:
            await files.store_contents(contents)
        inputs = await files.listing(JobPath.INPUTS) if paths or earlier else []
        job_request = JobRequest(
            spec=spec,
            fingerprint=fingerprint,
            opening=_opening(spec, inputs, earlier),
            warnings=[f"{info.path} could not be read: {info.problem}" for info in inputs if info.problem],
        )
        snapshot = new_job(
            job_key, submission.owner, job_request, model, repository.host.clock.now(), base_url=submission.base_url
        )
        metadata = thread_metadata.metadata_of(snapshot.job, snapshot.job.supervisor)
        await repository.host.client.threads.create(thread_id=job_key.job, metadata=metadata, if_exists="raise")
        await repository.create(snapshot)
        return snapshot


async def dry_run(repository: JobRepository, graph_infos: GraphInfos, submission: Submission) -> None:
    """Raise what `accept` would raise about the spec."""
    uploads = _uploads(submission)
    inherited = await _inherited(repository, submission.earlier, {upload.path for upload in uploads})
    await validate_and_plan(submission.spec, await _input_paths(uploads, inherited, submission.earlier), graph_infos)


async def _input_paths(uploads: list[Upload], inherited: dict[str, str], earlier: JobSnapshot | None) -> list[str]:
    """The paths of the job's own and inherited inputs, once it is certain that they can be stored together."""
    paths = sorted([*(upload.path for upload in uploads), *inherited.values()])
    added = [upload.path for upload in _previous_result(earlier, set(paths))] if earlier else []
    try:
        await asyncio.to_thread(new_input_paths, [*paths, *added])
    except ValueError as error:
        raise Invalid(f"An input cannot be taken: {error}.") from error
    return paths


def _uploads(submission: Submission) -> list[Upload]:
    try:
        inline = [Upload(path, partial(io.BytesIO, text.encode())) for path, text in submission.spec.inputs.items()]
        uploads = [Upload(clean_path(upload.path), upload.open) for upload in (*inline, *submission.uploads)]
    except ValueError as error:
        raise Invalid(f"An input cannot be taken: {error}.") from error
    for path, times in Counter(upload.path for upload in uploads).most_common(1):
        if times > 1:
            raise Invalid(f"The input {path!r} is given more than once.")
    return uploads


def _fingerprint(spec: JobSpec, contents: Sequence[tuple[str, Content]]) -> str:
    hashes = {name: content.sha256 for name, content in contents}
    return canonical_sha256([spec.model_dump(mode="json", exclude={"inputs"}, exclude_defaults=True), hashes])


async def _upload_lock(
    repository: JobRepository, job_key: JobKey, contents: Sequence[tuple[str, Content]]
) -> AbstractAsyncContextManager[None]:
    """Makes submissions of the same files follow each other. Side by side, each would safely store its own copy.

    It is named for the largest file, so other submissions do not wait. Take it before the job lock, since only the
    innermost lock fences writes.
    """
    _, sha256 = max(((content.size, content.sha256) for _, content in contents), default=(0, ""))
    if sum(content.size for _, content in contents) < SMALL_UPLOAD_BYTES:
        return nullcontext()
    return await repository.lock(f"upload:{job_key.owner}:{sha256}")


async def _copy_earlier(
    repository: JobRepository, job_key: JobKey, earlier: JobSnapshot, inherited: dict[str, str]
) -> None:
    """Give a follow-up the earlier job's files, or refuse it if that job is deleted meanwhile."""
    with suppress(FileNotFoundError):
        await repository.files(job_key).copy_from(repository.files(earlier.job_key), inherited)
        # A deletion removes the job record before any file, so if it is still there, `inherited` was complete.
        if await repository.is_stored(earlier):
            return
    await delete_job(repository, job_key)
    raise Invalid(f"`after` names no job. The job {earlier.job.id} has just been deleted.")


async def _inherited(repository: JobRepository, earlier: JobSnapshot | None, taken: set[str]) -> dict[str, str]:
    """The earlier job's inputs and outputs, each with its path in the follow-up. A new file of that path wins."""
    if earlier is None:
        return {}
    if earlier.job.open:
        raise Invalid(f"`after` needs a finished job, and {earlier.job.id} is {earlier.job.status}.")
    files = repository.files(earlier.job_key)
    inputs = {info.path: JobPath.input_name(info.path) for info in await files.listing(JobPath.INPUTS)}
    inherited = {source: path for source, path in inputs.items() if not path.startswith(f"{PREVIOUS}/")}
    inherited |= {info.path: f"{PREVIOUS}/{info.path}" for info in await files.listing(JobPath.OUTPUTS)}
    return {source: path for source, path in inherited.items() if path not in taken}


def _result_text(earlier: JobSnapshot) -> str | None:
    receipt = earlier.gate_result and earlier.gate_result.receipt
    return receipt.result.text if receipt and earlier.job.status == "succeeded" else None


def _previous_result(earlier: JobSnapshot, taken: set[str]) -> list[Upload]:
    path, text = PREVIOUS_RESULT, _result_text(earlier)
    return [Upload(path, partial(io.BytesIO, text.encode()))] if text and path not in taken else []


def _opening(spec: JobSpec, inputs: list[FileInfo], earlier: JobSnapshot | None) -> str:
    """The supervisor's first message: the prompt, then what else it must know about the job."""
    parts = [spec.prompt]
    if earlier:
        text = _result_text(earlier)
        whole = JobPath.for_model(JobPath.input(PREVIOUS_RESULT))
        ending = f"Its result, whole in {whole}:\n{text[:PREVIOUS_CHARS]}" if text else "It gave no result."
        parts.append(f"This follows an earlier job, which asked: {earlier.job.prompt}\n{ending}")
    if inputs:
        listed = [
            JobPath.for_model(info.path) + (" (cannot be read)" if info.problem else "")
            for info in inputs[:LISTED_INPUTS]
        ]
        more = f", and {len(inputs) - LISTED_INPUTS} more" if len(inputs) > LISTED_INPUTS else ""
        parts.append(f"Input files: {', '.join(listed)}{more}")
    if spec.tasks:
        parts.append(
            f"The job's {len(spec.tasks)} planned task(s) have been started for you. Answer from their results."
        )
    if spec.output_schema is not None:
        parts.append(f"The `data` of submit_result must fit this JSON Schema: {json.dumps(spec.output_schema)}")
    if spec.rubric:
        parts.append("The result is graded on these criteria:\n" + "\n".join(f"- {each}" for each in spec.rubric))
    return "\n\n".join(parts)
