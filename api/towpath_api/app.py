"""The job API and its pages, as the `http.app` of a langgraph.json."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from towpath.settings import Settings
from towpath_api.auth.authenticator import Door
from towpath_api.auth.prefetch import LookAhead
from towpath_api.auth.project_auth import follow_host
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.retention import keep_tidy
from towpath_api.pages import page_routes
from towpath_api.rest.documents import library_routes
from towpath_api.rest.files import file_routes
from towpath_api.rest.job_actions import changing_routes
from towpath_api.rest.job_json import Renderer
from towpath_api.rest.jobs import reading_routes
from towpath_api.rest.mcp import mcp_routes
from towpath_api.rest.metrics import metric_routes
from towpath_api.rest.openapi import DescribedApp
from towpath_api.rest.polling import UnchangedPolls
from towpath_api.rest.schedules import schedule_routes
from towpath_api.rest.sharing import sharing_routes
from towpath_api.schedules import Schedules
from towpath_api.telemetry.otel_setup import tracing
from towpath_store.owner_documents import MEMORY, SKILLS
from towpath_store.pricing import price_list

__all__ = ["app", "create_app"]


def create_app(settings: Settings | None = None) -> FastAPI:
    """Build the app. It connects to its host only once its lifespan begins."""
    jobs = Jobs(settings or Settings())
    price_list()  # it reads a file, which `langgraph dev` forbids on the event loop
    renderer = Renderer(jobs)
    schedules = Schedules(jobs)
    door = Door(jobs.settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await follow_host(door)
        if await jobs.home.only_runs():
            yield
            return
        async with tracing(jobs.books, jobs.settings.otlp_endpoint), jobs.running():
            schedules.start()
            jobs.reconciler.spawn(keep_tidy(jobs))
            yield

    built = DescribedApp(title="Towpath", version=version("towpath"), lifespan=lifespan, docs_url=None, redoc_url=None)
    built.state.towpath_door = door
    built.add_middleware(LookAhead, home=jobs.home)
    built.add_middleware(UnchangedPolls, jobs=jobs)
    built.include_router(sharing_routes(jobs))
    built.include_router(reading_routes(jobs, renderer))
    built.include_router(changing_routes(jobs, renderer))
    built.include_router(file_routes(jobs))
    built.include_router(library_routes(jobs, MEMORY))
    built.include_router(library_routes(jobs, SKILLS))
    built.include_router(schedule_routes(schedules))
    built.include_router(mcp_routes(jobs))
    built.include_router(metric_routes(jobs.metrics))
    built.include_router(page_routes(jobs, schedules))
    return built


app = create_app()
