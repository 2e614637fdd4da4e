"""The job API and its pages, as the `http.app` of a langgraph.json."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from towpath.settings import ApiSettings
from towpath_api.auth.authenticator import Authenticator
from towpath_api.auth.prefetch import PrefetchThreadMetadata
from towpath_api.auth.project_auth import adopt_project_auth
from towpath_api.http.lost_access import EndOnLostAccess
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.retention import run_retention
from towpath_api.oversight.usage import keep_summing_up
from towpath_api.pages import UnknownAddressPage, page_routes
from towpath_api.rest.documents import document_routes
from towpath_api.rest.files import file_routes
from towpath_api.rest.job_actions import job_action_routes
from towpath_api.rest.job_json import Renderer
from towpath_api.rest.jobs import job_routes
from towpath_api.rest.keys import key_routes
from towpath_api.rest.mcp import mcp_routes
from towpath_api.rest.metrics import metric_routes
from towpath_api.rest.openapi import DescribedApp
from towpath_api.rest.schedules import schedule_routes
from towpath_api.rest.sharing import sharing_routes
from towpath_api.rest.tables import table_routes
from towpath_api.rest.usage import usage_routes
from towpath_api.schedules import Schedules
from towpath_api.telemetry.otel_setup import tracing
from towpath_common.public_url import ServedAt
from towpath_store.owner_documents import MEMORY, SKILLS
from towpath_store.pricing import price_list

__all__ = ["app", "create_app"]


def create_app(settings: ApiSettings | None = None) -> FastAPI:
    """Build the app. It connects to its host only once its lifespan begins."""
    jobs = Jobs(settings or ApiSettings())
    price_list()  # it reads a file, which `langgraph dev` forbids on the event loop
    renderer = Renderer(jobs)
    schedules = Schedules(jobs)
    authenticator = Authenticator(jobs.settings, jobs.host)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await adopt_project_auth(authenticator)
        if await jobs.host.only_runs():
            yield
            return
        async with tracing(jobs.repository, jobs.settings.otlp_endpoint), jobs.running():
            schedules.start()
            jobs.background.spawn(run_retention(jobs))
            jobs.background.spawn(keep_summing_up(jobs.host))
            yield

    built = DescribedApp(title="Towpath", version=version("towpath"), lifespan=lifespan, docs_url=None, redoc_url=None)
    built.state.towpath_authenticator = authenticator
    built.add_middleware(UnknownAddressPage)
    built.add_middleware(EndOnLostAccess)
    built.add_middleware(PrefetchThreadMetadata, host=jobs.host)
    if url := jobs.settings.public_url:
        built.add_middleware(ServedAt, url=url)  # the last one is the outermost
        built.servers = [{"url": url}]
    built.include_router(sharing_routes(jobs))
    built.include_router(job_routes(jobs, renderer))
    built.include_router(job_action_routes(jobs, renderer))
    built.include_router(file_routes(jobs))
    built.include_router(table_routes(jobs))
    built.include_router(document_routes(jobs, MEMORY))
    built.include_router(document_routes(jobs, SKILLS))
    built.include_router(schedule_routes(schedules, renderer))
    built.include_router(key_routes(authenticator))
    built.include_router(usage_routes(jobs.host))
    built.include_router(mcp_routes(jobs))
    built.include_router(metric_routes(jobs.metrics))
    built.include_router(page_routes(jobs, schedules))
    return built


app = create_app()
