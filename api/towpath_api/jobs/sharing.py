"""Links that let anyone read one job for a time. Only a link's hash is stored, among the job's own records."""

import base64
import hashlib
import re
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from fastapi import Request

from towpath_api.auth.authenticator import authenticator_of
from towpath_api.errors import Invalid, NotFound
from towpath_api.jobs.jobs import Jobs
from towpath_store.namespaces import JobKey, Part

DEFAULT_SECONDS = 7 * 86_400
TOKEN = re.compile(r"[A-Za-z0-9_-]{64}")
LABEL_BYTES, ID_BYTES, SECRET_BYTES = 12, 16, 20


@dataclass(frozen=True)
class Link:
    """A share link. Its page is at `/shared/{token}`."""

    token: str
    owner: str
    job_id: str
    expires_at: float


async def share(jobs: Jobs, owner: str, job_id: str, seconds: float | None = None) -> Link:
    """Make a link to one of the owner's jobs."""
    job_key, longest = (await jobs.snapshot(owner, job_id)).job_key, jobs.settings.max_share_days * 86_400
    seconds = min(DEFAULT_SECONDS, longest) if seconds is None else seconds
    if not 0 < seconds <= longest:
        raise Invalid(f"A link lasts more than 0 and at most {longest:,.0f} seconds (TOWPATH_MAX_SHARE_DAYS).")
    packed = bytes.fromhex(job_key.owner) + UUID(job_id).bytes + secrets.token_bytes(SECRET_BYTES)
    link = Link(base64.urlsafe_b64encode(packed).decode(), owner, job_id, time.time() + seconds)
    async with await jobs.repository.lock(job_id):  # so that it cannot be stored just after the job is erased
        if (snapshot := await jobs.repository.load_for_update(job_key)) is None or snapshot.job.deleting:
            raise NotFound(f"There is no job {job_id!r}.")
        await jobs.repository.store(job_key).put_share(_hash(link.token), link.expires_at)
    return link


async def unshare(jobs: Jobs, owner: str, job_id: str) -> None:
    """End every link to the job."""
    await jobs.repository.store((await jobs.snapshot(owner, job_id)).job_key).clear(Part.SHARES)


async def live_links(jobs: Jobs, job_key: JobKey) -> list[datetime]:
    """When each link to the job that still works will expire, the soonest first."""
    expiries = await jobs.repository.store(job_key).share_expiries()
    return [datetime.fromtimestamp(at, UTC) for at in sorted(expiries) if at > time.time()]


async def open_link(jobs: Jobs, request: Request, token: str) -> Link:
    """Admit a visitor, or raise `NotFound`. Visitors have an allowance apart from the owner's."""
    if TOKEN.fullmatch(token):
        packed = base64.urlsafe_b64decode(token)
        job_key = JobKey(packed[:LABEL_BYTES].hex(), str(UUID(bytes=packed[LABEL_BYTES : LABEL_BYTES + ID_BYTES])))
        expires_at = await jobs.repository.store(job_key).share_expiry(_hash(token))
        snapshot = await jobs.repository.read(job_key) if expires_at and time.time() < expires_at else None
        if expires_at and snapshot and not snapshot.job.deleting:
            authenticator_of(request).charge(request, f"visitors of {snapshot.job.owner}")
            return Link(token, snapshot.job.owner, job_key.job, expires_at)
    raise NotFound("This link has expired or been ended, or its job has been deleted.")


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
