"""The thread metadata by which jobs and tasks are found. It is stored format."""

import json
from contextlib import suppress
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
META = "towpath_meta_"
"""The prefix of each key of the job's own metadata."""
ADOPTED = "towpath_adopted"
"""On a job's thread that was started through the protocol, and that its creator may go on driving there."""
AUTHOR = "towpath_by"
"""On a run that was started through the protocol: the name of the caller's key."""
RUN_REQUEST = "towpath_order"
"""On a run: the key of the run request that it carries out."""


def metadata_label(key: str, value: Any) -> dict[str, str]:
    """One item of a job's own metadata, spelled as a query string would spell it."""
    return {_storable(f"{META}{key}"): _storable(value if isinstance(value, str) else json.dumps(value))}


def searchable_text(metadata: dict[str, Any]) -> str:
    """The prompt and the values of a job's own metadata, from its thread's."""
    values = [str(value) for key, value in metadata.items() if key.startswith(META)]
    return "\n".join([str(metadata.get(PROMPT, "")), *map(_unescaped, values)])


def _unescaped(value: str) -> str:
    """A list or an object is stored as JSON, with escapes for all but ASCII."""
    with suppress(ValueError, RecursionError):
        if "\\u" in value:
            return json.dumps(json.loads(value), ensure_ascii=False)
    return value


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
