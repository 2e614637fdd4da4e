"""The web pages. They are rendered here, work with no JavaScript, and reach jobs only through `Jobs`."""

from fastapi import APIRouter

from towpath_api.jobs import Jobs
from towpath_api.pages.controls import control_routes
from towpath_api.pages.downloads import download_routes
from towpath_api.pages.entry import entry_routes
from towpath_api.pages.overview import overview_routes
from towpath_api.pages.schedules import schedule_pages
from towpath_api.pages.site import asset_routes
from towpath_api.pages.viewing import view_routes
from towpath_api.pages.visits import AS_OWNER, by_link
from towpath_api.schedules import Schedules

__all__ = ["page_routes"]


def page_routes(jobs: Jobs, schedules: Schedules) -> APIRouter:
    router = APIRouter()
    router.include_router(asset_routes())
    router.include_router(overview_routes(jobs))
    router.include_router(control_routes(jobs))
    router.include_router(entry_routes(jobs))
    for way in (AS_OWNER, by_link(jobs)):
        router.include_router(view_routes(jobs, way))
        router.include_router(download_routes(jobs, way))
    router.include_router(schedule_pages(jobs, schedules))
    return router
