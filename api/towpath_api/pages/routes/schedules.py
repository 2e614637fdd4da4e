"""The pages that list, create and show schedules, and what their buttons do."""

import asyncio
from uuid import uuid4
from zoneinfo import available_timezones

from fastapi import APIRouter, Request, Response

from towpath.models.schedule import ScheduleSpec
from towpath_api.auth.dependencies import Author, MembersOwner, Owner
from towpath_api.http.base_url import base_url
from towpath_api.http.submission_body import posted_form
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.listing import JobQuery
from towpath_api.pages.faults import every_fault
from towpath_api.pages.forms import Fields, checked, fields_in, spec_of
from towpath_api.pages.templating import page_router, render, see
from towpath_api.schedules import Schedules

RECENT_JOBS = 10


def schedule_pages(jobs: Jobs, schedules: Schedules) -> APIRouter:
    router = page_router("/schedules")
    zones: list[str] = []

    @router.get("")
    async def schedule_list(request: Request, owner: Owner) -> Response:
        return render(request, "schedules.html", schedules=(await schedules.search(owner)).items)

    @router.get("/new")
    async def schedule_form(request: Request, owner: MembersOwner) -> Response:
        zones[:] = zones or sorted(await asyncio.to_thread(available_timezones))
        graph_info = await jobs.graph_infos.supervisor()
        folders = jobs.settings.folders
        return render(
            request,
            "schedule-new.html",
            catalog=graph_info,
            workers=await jobs.workers(),
            folders=folders,
            channels=list(jobs.settings.notify),
            zones=zones,
            key=uuid4().hex,
        )

    @router.post("")
    async def create(request: Request, owner: Owner, by: Author) -> Response:
        async with posted_form(request) as form:
            fields = fields_in(request, form.fields)
            async with every_fault(fields, lambda rest: schedules.dry_run(owner, _schedule_of(rest), form.uploads)):
                spec, key = _schedule_of(fields), fields.get("key") or None
                await schedules.create(
                    owner, spec, form.uploads, idempotency_key=key, base_url=base_url(request), by=by
                )
        return see(request, "/schedules")

    @router.get("/{schedule_id}")
    async def schedule_page(request: Request, owner: Owner, schedule_id: str) -> Response:
        schedule = await schedules.get(owner, schedule_id)
        recent = await jobs.search(owner, JobQuery(metadata={"schedule_id": schedule.id}, limit=RECENT_JOBS))
        return render(request, "schedule.html", schedule=schedule, recent=recent)

    @router.post("/{schedule_id}/pause")
    async def pause(request: Request, owner: Owner, schedule_id: str) -> Response:
        await schedules.pause(owner, schedule_id)
        return see(request, f"/schedules/{schedule_id}")

    @router.post("/{schedule_id}/resume")
    async def resume(request: Request, owner: Owner, schedule_id: str) -> Response:
        await schedules.resume(owner, schedule_id)
        return see(request, f"/schedules/{schedule_id}")

    @router.post("/{schedule_id}/run")
    async def run(request: Request, owner: Owner, by: Author, schedule_id: str) -> Response:
        return see(request, f"/jobs/{(await schedules.run(owner, schedule_id, by=by)).job.id}")

    @router.post("/{schedule_id}/delete")
    async def delete(request: Request, owner: Owner, schedule_id: str) -> Response:
        await schedules.delete(owner, schedule_id)
        return see(request, "/schedules")

    return router


def _schedule_of(fields: Fields) -> ScheduleSpec:
    timing = {name: text for name in ("cron", "timezone", "overlap") if (text := fields.get(name, "").strip())}
    return checked(ScheduleSpec, {**timing, "job": spec_of(fields)})
