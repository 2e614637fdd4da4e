"""A job as JSON, rendered once for each revision however many ask."""

from collections import OrderedDict

from fastapi import Request, Response

from towpath_api.jobs.jobs import Jobs
from towpath_api.state.snapshot import Book

CACHED = 128


def base_url(request: Request) -> str:
    """The address that the caller used, so that links work for them."""
    return str(request.base_url).rstrip("/")


def etag(book: Book) -> str:
    return f'"{book.head.revision}"'


class Renderer:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._rendered: OrderedDict[tuple[str, str], tuple[int, str]] = OrderedDict()

    def json(self, book: Book, request: Request) -> str:
        key = (book.head.ticket, base_url(request))
        revision, text = self._rendered.pop(key, (-1, ""))
        if revision != book.head.revision:
            job = self._jobs.view(book)
            job.url = f"{key[1]}/jobs/{job.id}"
            text = job.model_dump_json()
        self._rendered[key] = book.head.revision, text
        if len(self._rendered) > CACHED:
            self._rendered.popitem(last=False)
        return text

    def response(self, book: Book, request: Request, status: int = 200, **headers: str) -> Response:
        headers |= {"ETag": etag(book), "Cache-Control": "private, no-cache"}
        return Response(self.json(book, request), status, headers, "application/json")
