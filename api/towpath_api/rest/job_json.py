"""A job as JSON, rendered once for each revision however many ask."""

from collections.abc import Iterable

from cachetools import LRUCache
from fastapi import Request, Response

from towpath.models.job import TaskChoice
from towpath_api.http.base_url import base_url
from towpath_api.jobs.jobs import Jobs
from towpath_api.state.snapshot import JobSnapshot
from towpath_store.task_record import TaskRecord

CACHED = 128


def etag(snapshot: JobSnapshot) -> str:
    return f'"{snapshot.job.revision}"'


class Renderer:
    """Keeps the newest rendering of each job, for each address and each choice of tasks."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._rendered: LRUCache[tuple[str, str, TaskChoice, int], tuple[int, str]] = LRUCache(CACHED)

    def json(self, snapshot: JobSnapshot, request: Request, tasks: TaskChoice = "all", since: int = 0) -> str:
        """With `changed`, it holds the tasks that changed after revision `since`."""
        if tasks == "changed" and not 0 < since <= snapshot.job.revision:  # the caller knows nothing of this job
            tasks = "all"
        key = (snapshot.job.run_secret, base_url(request), tasks, since if tasks == "changed" else 0)
        revision, text = self._rendered.get(key, (-1, ""))
        if revision != snapshot.job.revision:
            job = self._jobs.view(snapshot, _chosen(snapshot, tasks, since))
            job.url = f"{base_url(request)}/jobs/{job.id}"
            text = job.model_dump_json()
            self._rendered[key] = snapshot.job.revision, text
        return text

    def response(
        self,
        snapshot: JobSnapshot,
        request: Request,
        status: int = 200,
        *,
        tasks: TaskChoice = "all",
        since: int = 0,
    ) -> Response:
        headers = {"ETag": etag(snapshot)}
        return Response(self.json(snapshot, request, tasks, since), status, headers, "application/json")


def _chosen(snapshot: JobSnapshot, tasks: TaskChoice, since: int) -> Iterable[TaskRecord]:
    if tasks == "changed":
        return snapshot.changed_after(since)
    return snapshot.tasks.values() if tasks == "all" else ()
