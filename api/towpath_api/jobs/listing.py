"""Finds an owner's jobs by their threads' metadata, newest first."""

import base64
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime

from langgraph_sdk.schema import Thread
from pydantic import AwareDatetime, BaseModel, Field

from towpath.models.job import JobList, Status
from towpath_api.concurrency import each
from towpath_api.errors import Invalid
from towpath_api.host import thread_metadata
from towpath_api.host.local import LocalHost
from towpath_api.state.views import summary_of
from towpath_store.job_store import JobStore
from towpath_store.namespaces import JobKey, owner_label

SCAN_PAGE = 500
MOST_SCANNED = 20_000
"""A text search reads at most this many jobs for one page, and gives a cursor to go on from."""
OVERLAP = 100
"""Hosts page by offset. Starting this far back keeps the place when earlier jobs have left the list."""


@dataclass(frozen=True)
class JobQuery:
    """`text` matches the start of an id, or words in the metadata's values and the prompt's first 1,000 characters.

    Case and accents do not count. The jobs in `without` are left out.
    """

    status: Status | None = None
    text: str = ""
    metadata: dict[str, str] = field(default_factory=dict)
    limit: int = 50
    cursor: str | None = None
    without: frozenset[str] = frozenset()


class Cursor(BaseModel):
    offset: int = Field(ge=0, le=2**31)
    before: AwareDatetime


async def search_jobs(host: LocalHost, owner: str, query: JobQuery) -> JobList:
    wanted = {thread_metadata.OWNER: owner, thread_metadata.KIND: "job"} | (
        {thread_metadata.STATUS: query.status} if query.status else {}
    )
    for key, value in query.metadata.items():
        wanted |= thread_metadata.metadata_label(key, value)
    ids, cursor = await _scan(host, wanted, query)
    label = owner_label(owner)
    stored = await each(ids, lambda job_id: JobStore(host.store, JobKey(label, job_id)).record(allow_newer=True))
    job_records = [job for job in stored if job]
    items = [summary_of(job) for job in job_records if not job.deleting and query.status in (None, job.status)]
    return JobList(items=items, next=cursor and base64.urlsafe_b64encode(cursor.model_dump_json().encode()).decode())


async def _scan(host: LocalHost, wanted: dict[str, str], query: JobQuery) -> tuple[list[str], Cursor | None]:
    place = _parse(query.cursor) if query.cursor else None
    start = offset = max(place.offset - OVERLAP, 0) if place else 0
    width = SCAN_PAGE if query.text else query.limit + 1 + (place.offset - start if place else 0)
    ids: list[str] = []
    while offset - start < MOST_SCANNED:
        page = await host.client.threads.search(
            metadata=wanted,
            limit=width,
            offset=offset,
            sort_by="created_at",
            sort_order="desc",
            select=["thread_id", "created_at", "metadata"],
        )
        for thread in page:
            offset += 1
            created_at = datetime.fromisoformat(str(thread["created_at"]))
            if place and created_at >= place.before and not ids:
                continue
            if thread["thread_id"] not in query.without and _matches(thread, query.text):
                if len(ids) == query.limit:
                    return ids, place
                ids.append(thread["thread_id"])
            place = Cursor(offset=offset, before=created_at)
        if len(page) < width:
            return ids, None
    return ids, place


def _matches(thread: Thread, text: str) -> bool:
    if thread["thread_id"].startswith(text.strip().lower()):
        return True
    searched = _folded(thread_metadata.searchable_text(thread["metadata"] or {}))
    return all(word in searched for word in _folded(text).split())


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return letters if letters.isascii() else "".join(each for each in letters if not unicodedata.combining(each))


def _parse(cursor: str) -> Cursor:
    try:
        return Cursor.model_validate_json(base64.urlsafe_b64decode(cursor))
    except ValueError as error:
        raise Invalid("The cursor is not one that this API gave out.") from error
