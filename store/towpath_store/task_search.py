"""Finds the tasks of a job that have changed, on any of LangGraph's stores."""

from towpath_store.job_record import TASKS
from towpath_store.kv import KeyValueStore, Value
from towpath_store.namespaces import JobKey
from towpath_store.task_record import TaskRecord


async def changed_tasks(
    store: KeyValueStore, job_key: JobKey, since: int, revision: int, parent: str | None = None
) -> list[TaskRecord]:
    """The tasks that changed after revision `since`, in the order of their launch. `revision` is the head's."""
    where: Value = {"parent": parent} if parent else {}
    # LangGraph's Postgres store compares as text, which is right only between numbers of one length.
    # Tasks are stored before their head, so they can be one revision ahead of it.
    if since and len(str(since)) == len(str(revision + 1)):
        where["stamp"] = {"$gt": since}
    found = (await store.search(job_key.part(TASKS), where or None)).values()
    changed = (TaskRecord.model_validate(value) for value in found if not since or value["stamp"] > since)
    return sorted(changed, key=lambda entry: entry.index)
