"""Makes a job of a supervisor thread that was started through the protocol: by the SDK, or as a remote worker."""

import asyncio
import io
from collections.abc import Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError

from towpath.models.spec import JobSpec
from towpath_api.auth.caller import LOCAL_OWNER
from towpath_api.host import thread_metadata
from towpath_api.host.graph_info import GraphInfos
from towpath_api.host.messages import messages_in, text_of
from towpath_api.host.state_files import files_in
from towpath_api.reconciler.observe import interrupts_of
from towpath_api.state.new_job import new_job
from towpath_api.state.task import park_in
from towpath_api.storage.repository import JobRepository
from towpath_store.files.job_files import Upload, new_input_paths
from towpath_store.files.job_path import JobPath
from towpath_store.gate_result import ABANDON
from towpath_store.job_record import JobRequest
from towpath_store.namespaces import UNADOPTED_THREADS, JobKey, owner_label


async def adopt(repository: JobRepository, thread_id: str) -> JobKey | None:
    """Return the job that now has the thread. The graph asks just before it parks, so this waits for that."""
    client = repository.host.client
    try:
        while (thread := await client.threads.get(thread_id))["status"] == "busy":  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        async with await repository.lock(thread_id):
            job_key = await _adopt(repository, client, thread)
    except NotFoundError:
        job_key = None
    await repository.host.store.delete(UNADOPTED_THREADS, [thread_id])
    return job_key


async def _adopt(repository: JobRepository, client: LangGraphClient, thread: Mapping[str, Any]) -> JobKey | None:
    thread_id, metadata = thread["thread_id"], thread["metadata"] or {}
    resumes = {each["id"]: ABANDON for each in interrupts_of(thread) if (park := park_in(each)) and park.seen < 0}
    if not resumes:
        return None
    owner = metadata.get(thread_metadata.OWNER) or LOCAL_OWNER
    job_key = JobKey(owner_label(owner), metadata.get(thread_metadata.JOB, thread_id))
    run = (await client.runs.list(thread_id, limit=1))[0]
    if known := await repository.load_for_update(job_key):
        if not known.job.open:  # a finished job is never reopened by a run
            await client.runs.create(thread_id, run["assistant_id"], command={"resume": resumes})
        return job_key

    graph_id = (await client.assistants.get(run["assistant_id"]))["graph_id"]
    graph_info = await GraphInfos(repository.host).of(graph_id)
    messages = messages_in(thread["values"])
    prompt = (text_of(messages[-1]).strip() if messages else "") or "(no prompt)"
    inputs, warnings = _storable(files_in(thread["values"] or {}))
    job_request = JobRequest(spec=JobSpec(prompt=prompt[:200_000]), warnings=warnings)
    snapshot = new_job(
        job_key,
        owner,
        job_request,
        graph_info.model if graph_info else None,
        repository.host.clock.now(),
        graph_id=graph_id,
        by=(run["metadata"] or {}).get(thread_metadata.AUTHOR),
    )
    snapshot.job.supervisor.run_requests, snapshot.job.supervisor.run_id = [], run["run_id"]
    await repository.mark_active(job_key)
    await repository.files(job_key).erase()
    await repository.files(job_key).store_inputs(
        Upload(path, partial(io.BytesIO, content)) for path, content in inputs.items()
    )
    await repository.create(snapshot)
    marks = thread_metadata.metadata_of(snapshot.job, snapshot.job.supervisor) | {thread_metadata.ADOPTED: True}
    await client.threads.update(thread_id, metadata=marks)
    return job_key


def _storable(files: dict[str, bytes]) -> tuple[dict[str, bytes], list[str]]:
    """The files that can be inputs together, and a warning for each other one. Nobody is there to be refused."""
    kept: dict[str, bytes] = {}
    warnings = []
    for given, content in sorted(files.items(), key=lambda file: JobPath.input_name(file[0])):
        path = JobPath.input_name(given)
        clashes = [each for each in (path, *map(str, PurePosixPath(path).parents)) if each in kept]
        try:
            new_input_paths([path, *clashes])
            kept[path] = content
        except ValueError as error:
            warnings.append(f"A file was left out: {error}.")
    return kept, warnings
