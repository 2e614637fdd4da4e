"""Accepts a job. When this returns, the job is stored, and no crash loses it."""

import asyncio
import io
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from towpath.models.spec import JobSpec
from towpath.paths import clean_path
from towpath_api.errors import Invalid, KeyUsed
from towpath_api.host import thread_metadata
from towpath_api.host.graph_info import GraphInfos
from towpath_api.jobs.file_openers import opening_workers
from towpath_api.jobs.follow_up import Inheritance, copy_earlier, inheritance
from towpath_api.jobs.replanning import expected_names
from towpath_api.jobs.validation import validate_and_plan
from towpath_api.state import reading
from towpath_api.state.first_message import opening, warnings_of
from towpath_api.state.new_job import new_job
from towpath_api.state.snapshot import JobSnapshot
from towpath_api.storage.deletion import delete_job
from towpath_api.storage.repository import JobRepository
from towpath_store.files.blobs import Blob, Content
from towpath_store.files.job_files import Upload, new_input_paths, scan_uploads
from towpath_store.job_record import JobRequest
from towpath_store.namespaces import JobKey, owner_label
from towpath_store.receipts import canonical_sha256

KEYED_JOBS = uuid.UUID("0b8f6c52-3f0a-4f5e-8d3b-746f77706174")
SMALL_UPLOAD_BYTES = 64 * 1024
"""A second copy of less than this costs less than a lock does."""


class ScheduledFiles(NamedTuple):
    """The originals that a schedule holds, by name."""

    holder: str
    blobs: Mapping[str, Blob]


@dataclass(frozen=True)
class Submission:
    """A job as it arrives. `earlier` is the job that its `after` names."""

    owner: str
    spec: JobSpec
    uploads: Sequence[Upload] = ()
    idempotency_key: str | None = None
    base_url: str = ""
    earlier: JobSnapshot | None = None
    scheduled: ScheduledFiles | None = None
    by: str | None = None

    @property
    def held(self) -> Mapping[str, Blob]:
        return self.scheduled.blobs if self.scheduled else {}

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
    uploads = clean_uploads(submission.spec, submission.uploads)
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
                raise KeyUsed("job", job_key.job)
            return known
        await held.enter_async_context(place)
        inherited, names = await _inputs(repository, submission, uploads)
        spec, model = await validate_and_plan(submission.spec, names, graph_infos)
        worker_tools = await graph_infos.worker_tools() if spec.synthesize else {}

        if submission.idempotency_key and await repository.store(job_key).is_active():
            await delete_job(repository, job_key)  # what a try that was cut short left behind
        await repository.mark_active(job_key)
        if worker_tools:
            await repository.store(job_key).put_worker_tools(worker_tools)
        if names or submission.earlier:
            await _store_inputs(repository, job_key, submission, contents, inherited)
        inputs = await repository.files(job_key).inputs.all() if names or submission.earlier else []
        job_request = JobRequest(
            spec=spec, fingerprint=fingerprint, follows=inherited.note, previous_folder=inherited.folder
        )
        if inputs or spec.folders:
            job_request.opening_workers = await opening_workers(spec, graph_infos)
        if reading.is_needed(inputs, spec.folders):
            job_request.submitted = submission.spec.model_copy(update={"inputs": {}})
        else:
            job_request.warnings = warnings_of(inputs)
            job_request.opening = opening(spec, inputs, job_request.warnings, inherited.note)
        now = repository.host.clock.now()
        snapshot = new_job(
            job_key, submission.owner, job_request, model, now, base_url=submission.base_url, by=submission.by
        )
        metadata = thread_metadata.metadata_of(snapshot.job, snapshot.job.supervisor)
        await repository.host.client.threads.create(thread_id=job_key.job, metadata=metadata, if_exists="raise")
        await repository.create(snapshot)
        return snapshot


async def dry_run(repository: JobRepository, graph_infos: GraphInfos, submission: Submission) -> None:
    """Raise what `accept` would raise about the spec."""
    _, names = await _inputs(repository, submission, clean_uploads(submission.spec, submission.uploads))
    await validate_and_plan(submission.spec, names, graph_infos)


async def _inputs(
    repository: JobRepository, submission: Submission, uploads: list[Upload]
) -> tuple[Inheritance, list[str]]:
    """What the job inherits, and the names that its plan may use, once it is certain that all can be stored."""
    own = {*(upload.path for upload in uploads), *submission.held}
    inherited = await inheritance(repository, submission.earlier, own, submission.spec.folders)
    names = [*own, *inherited.files.values()]
    try:
        await asyncio.to_thread(new_input_paths, [*names, *(upload.path for upload in inherited.result)])
    except ValueError as error:
        raise Invalid(f"An input cannot be taken: {error}.") from error
    return inherited, expected_names(submission.spec, names)


async def _store_inputs(
    repository: JobRepository,
    job_key: JobKey,
    submission: Submission,
    contents: Sequence[tuple[str, Content]],
    inherited: Inheritance,
) -> None:
    files, scheduled = repository.files(job_key), submission.scheduled
    if submission.earlier:
        await copy_earlier(repository, job_key, submission.earlier, inherited.files)
    if scheduled and scheduled.blobs:
        await files.store_held(scheduled.blobs, held_by=scheduled.holder)
    if contents or inherited.result:
        # The first release kept a schedule's documents as their text, under names such as `a.pdf`.
        texts = [name for name, _ in contents] if scheduled else []
        await files.store_contents([*contents, *scan_uploads(inherited.result)], texts)


def clean_uploads(spec: JobSpec, given: Sequence[Upload]) -> list[Upload]:
    """The spec's own inputs and the uploads, each under the one spelling of its name."""
    try:
        inline = [Upload(path, partial(io.BytesIO, text.encode())) for path, text in spec.inputs.items()]
        uploads = [Upload(clean_path(upload.path), upload.open) for upload in (*inline, *given)]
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
