"""The web pages. They are rendered here, work with no JavaScript, and reach jobs only through `Jobs`."""

from fastapi import APIRouter

from towpath_api.jobs.jobs import Jobs
from towpath_api.pages.routes.admin import admin_pages
from towpath_api.pages.routes.files import download_routes
from towpath_api.pages.routes.job import job_pages
from towpath_api.pages.routes.job_actions import job_action_pages
from towpath_api.pages.routes.job_list import job_list_routes
from towpath_api.pages.routes.previews import preview_routes
from towpath_api.pages.routes.schedules import schedule_pages
from towpath_api.pages.routes.session import session_routes
from towpath_api.pages.routes.source import source_routes
from towpath_api.pages.routes.tables import sample_routes, table_routes
from towpath_api.pages.routes.usage import usage_pages
from towpath_api.pages.templating import asset_routes
from towpath_api.pages.unknown_address import UnknownAddressPage
from towpath_api.pages.viewer import AS_OWNER, by_link
from towpath_api.schedules import Schedules

__all__ = ["UnknownAddressPage", "page_routes"]


def page_routes(jobs: Jobs, schedules: Schedules) -> APIRouter:
    router = APIRouter()
    router.include_router(asset_routes())
    router.include_router(job_list_routes(jobs))
    router.include_router(job_action_pages(jobs))
    router.include_router(sample_routes(jobs))
    router.include_router(session_routes(jobs))
    for mount in (AS_OWNER, by_link(jobs)):
        router.include_router(job_pages(jobs, mount))
        router.include_router(source_routes(jobs, mount))
        router.include_router(table_routes(jobs, mount))
        router.include_router(download_routes(jobs, mount))
        router.include_router(preview_routes(jobs, mount))
    router.include_router(schedule_pages(jobs, schedules))
    router.include_router(usage_pages(jobs.host))
    router.include_router(admin_pages(jobs.host))
    return router
