"""Signing in and out, and making and ending a job's share links."""

import re
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response

from towpath.models.spec import Strict
from towpath_api.auth.dependencies import Owner, needs_sign_in, sign_in, sign_out
from towpath_api.errors import Unauthorized
from towpath_api.http.base_url import base_url
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.sharing import share, unshare
from towpath_api.pages.forms import checked
from towpath_api.pages.routes.files import DOWNLOAD
from towpath_api.pages.routes.job_actions import Posted
from towpath_api.pages.templating import page_router, render, see

OURS = re.compile(r"/[a-z][!-~]*")
"""Where signing in may lead, so that no link can send a user on to another site."""
JOB_DOWNLOAD = re.compile(rf"(?P<job>/jobs/[0-9a-f-]+)/(?P<download>{DOWNLOAD})")


class Lifetime(Strict):
    seconds: float | None = None


def session_routes(jobs: Jobs) -> APIRouter:
    router = page_router()

    @router.get("/sign-in")
    async def sign_in_form(request: Request) -> Response:
        if not needs_sign_in(request):
            return see(request, "/jobs")
        return render(request, "sign-in.html", onward="/jobs", detail=None)

    @router.post("/sign-in")
    async def enter(request: Request, fields: Posted) -> Response:
        onward = asked if OURS.fullmatch(asked := fields.get("next", "")) else "/jobs"
        response = see(request, _page_for(onward))
        try:
            await sign_in(request, response, fields.get("key", ""))
        except Unauthorized:
            return render(request, "sign-in.html", 401, onward=onward, detail="That key is not valid.")
        return response

    @router.get("/access")
    async def still_signed_in(owner: Owner) -> Response:
        return Response()

    @router.post("/sign-out")
    async def leave(request: Request) -> Response:
        await sign_out(request, response := see(request, "/sign-in"))
        return response

    @router.post("/jobs/{job_id}/share")
    async def make_link(request: Request, owner: Owner, job_id: str, fields: Posted) -> Response:
        link = await share(jobs, owner, job_id, checked(Lifetime, {"seconds": fields.get("seconds") or None}).seconds)
        return render(request, "link.html", job_id=job_id, url=f"{base_url(request)}/shared/{link.token}")

    @router.post("/jobs/{job_id}/unshare")
    async def end_links(request: Request, owner: Owner, job_id: str) -> Response:
        await unshare(jobs, owner, job_id)
        return see(request, f"/jobs/{job_id}")

    return router


def _page_for(onward: str) -> str:
    """A download would leave the sign-in form on the screen, so the job's files are shown, and they start it."""
    found = JOB_DOWNLOAD.fullmatch(onward)
    return f"{found['job']}/files?{urlencode({'download': found['download']})}" if found else onward
