"""The list of an owner's jobs, and the form that submits one."""

from dataclasses import replace
from typing import Annotated
from uuid import uuid4

from fastapi import APIRouter, Query, Request, Response

from towpath.models.job import Status
from towpath_api.auth.dependencies import Author, MembersOwner, Owner
from towpath_api.http.base_url import base_url
from towpath_api.http.submission_body import posted_form
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.listing import JobQuery
from towpath_api.pages.faults import every_fault
from towpath_api.pages.forms import fields_in, spec_of
from towpath_api.pages.templating import page_router, render, see

PAGE = 30


def job_list_routes(jobs: Jobs) -> APIRouter:
    router = page_router()

    @router.get("/")
    async def home(request: Request) -> Response:
        return see(request, "/jobs")

    @router.get("/jobs")
    async def job_list(
        request: Request,
        owner: Owner,
        status: Status | None = None,
        q: Annotated[str, Query(max_length=500)] = "",
        cursor: str | None = None,
        limit: Annotated[int, Query(ge=1, le=200)] = PAGE,
    ) -> Response:
        kept = {key: value for key, value in request.query_params.items() if key.startswith("metadata.")}
        metadata = {key.removeprefix("metadata."): value for key, value in kept.items()}
        kept |= {} if limit == PAGE else {"limit": str(limit)}
        query = JobQuery(status, q.strip(), metadata, limit, cursor)
        # The jobs on top of the first page are left out of the list, on every page.
        waiting = None if status else await jobs.search(owner, replace(query, status="needs_input", cursor=None))
        on_top = frozenset(job.id for job in waiting.items) if waiting else frozenset[str]()
        found = await jobs.search(owner, replace(query, without=on_top))
        return render(
            request,
            "jobs.html",
            asked=query,
            kept=kept,
            waiting=None if cursor else waiting,
            items=found.items,
            next=found.next,
        )

    @router.get("/jobs/new")
    async def submit_form(request: Request, owner: MembersOwner, after: str | None = None) -> Response:
        return render(
            request,
            "new.html",
            folders=jobs.settings.folders,
            channels=list(jobs.settings.notify),
            catalog=await jobs.graph_infos.supervisor(),
            earlier=(await jobs.snapshot(owner, after)).job if after else None,
            workers=await jobs.workers(),
            key=uuid4().hex,
        )

    @router.post("/jobs")
    async def submit(request: Request, owner: Owner, by: Author) -> Response:
        async with posted_form(request) as form:
            fields = fields_in(request, form.fields)
            async with every_fault(fields, lambda rest: jobs.dry_run(owner, spec_of(rest), form.uploads)):
                spec, key = spec_of(fields), fields.get("key") or None
                snapshot = await jobs.submit(
                    owner, spec, form.uploads, idempotency_key=key, base_url=base_url(request), by=by
                )
        return see(request, f"/jobs/{snapshot.job.id}")

    return router
