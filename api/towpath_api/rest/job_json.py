"""A job as JSON, rendered once for each revision however many ask."""

from collections import OrderedDict

from fastapi import Request, Response

from towpath_api.http.base_url import base_url
from towpath_api.jobs.jobs import Jobs
from towpath_api.state.snapshot import JobSnapshot

CACHED = 128


def etag(snapshot: JobSnapshot) -> str:
    return f'"{snapshot.job.revision}"'


class Renderer:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._rendered: OrderedDict[tuple[str, str], tuple[int, str]] = OrderedDict()

    def json(self, snapshot: JobSnapshot, request: Request) -> str:
        key = (snapshot.job.run_secret, base_url(request))
        revision, text = self._rendered.pop(key, (-1, ""))
        if revision != snapshot.job.revision:
            job = self._jobs.view(snapshot)
            job.url = f"{key[1]}/jobs/{job.id}"
            text = job.model_dump_json()
        self._rendered[key] = snapshot.job.revision, text
        if len(self._rendered) > CACHED:
            self._rendered.popitem(last=False)
        return text

    def response(self, snapshot: JobSnapshot, request: Request, status: int = 200, **headers: str) -> Response:
        headers |= {"ETag": etag(snapshot), "Cache-Control": "private, no-cache"}
        return Response(self.json(snapshot, request), status, headers, "application/json")
