"""The thread metadata by which jobs and tasks are found. It is stored format."""

import json
from typing import Any

from towpath_store.job_record import JobRecord
from towpath_store.namespaces import JobKey, owner_label
from towpath_store.task_record import TaskRecord

OWNER = "owner"
PREFIX = "towpath_"
JOB = "towpath_job"
"""The job's id, on its own thread and on each of its tasks' threads on this host."""
KIND = "towpath_kind"
STATUS = "towpath_status"
PROMPT = "towpath_prompt"
ADOPTED = "towpath_adopted"
"""On a job's thread that was started through the protocol, and that its creator may go on driving there."""
RUN_REQUEST = "towpath_order"
"""On a run: the key of the run request that it carries out."""


def metadata_label(key: str, value: Any) -> dict[str, str]:
    """One item of a job's own metadata, spelled as a query string would spell it."""
    return {_storable(f"towpath_meta_{key}"): _storable(value if isinstance(value, str) else json.dumps(value))}


def _storable(text: str) -> str:
    """Postgres holds no U+0000."""
    return text.replace("\0", "\ufffd")


def job_key_of(metadata: dict[str, Any]) -> JobKey | None:
    """The job that a thread belongs to, if any."""
    return JobKey(owner_label(str(metadata.get(OWNER))), str(metadata[JOB])) if JOB in metadata else None


def metadata_of(job: JobRecord, record: TaskRecord) -> dict[str, Any]:
    """What a new thread is given. A remote host learns nothing about the job or its owner."""
    if record.parent is None:
        labels = {OWNER: job.owner, JOB: job.id, KIND: "job", STATUS: job.status, PROMPT: _storable(job.prompt)}
        for key, value in job.metadata.items():
            labels |= metadata_label(key, value)
        return labels
    child = {"parent_thread_id": record.parent, "subagent_name": record.worker}
    return child if record.url else {**child, OWNER: job.owner, JOB: job.id, KIND: "task"}
