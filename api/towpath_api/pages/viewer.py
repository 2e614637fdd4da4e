"""A job's pages are mounted twice, for its owner and for share links, with the same read-only routes."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from fastapi import Request

from towpath_api.auth.dependencies import Admitted
from towpath_api.auth.roles import may_change
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.sharing import open_link
from towpath_api.pages.templating import root_of


@dataclass(frozen=True)
class Viewer:
    """Whose job is being looked at. A share link's visitor and a key with the role `viewer` get no `controls`."""

    owner: str
    job_id: str
    base: str
    controls: bool


@dataclass(frozen=True)
class Mount:
    """A route prefix, and the dependency that admits a visitor to it."""

    prefix: str
    admit: Callable[..., Awaitable[Viewer]]


async def _as_owner(request: Request, caller: Admitted, job_id: str) -> Viewer:
    return Viewer(caller.owner, job_id, f"{root_of(request)}/jobs/{job_id}", controls=may_change(caller))


AS_OWNER = Mount("/jobs/{job_id}", _as_owner)


def by_link(jobs: Jobs) -> Mount:
    """The viewer who holds a share link."""

    async def admit(request: Request, token: str) -> Viewer:
        link = await open_link(jobs, request, token)
        return Viewer(link.owner, link.job_id, f"{root_of(request)}/shared/{token}", controls=False)

    return Mount("/shared/{token}", admit)
