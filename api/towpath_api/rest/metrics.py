"""The route that Prometheus scrapes."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from towpath_api.auth.dependencies import Owner
from towpath_api.http.problems import PROBLEMS, ProblemRoute
from towpath_api.telemetry.metrics import Metrics

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def metric_routes(metrics: Metrics) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Operations"], route_class=ProblemRoute, responses=PROBLEMS)

    @router.get("/metrics", response_class=PlainTextResponse)
    async def get_metrics(owner: Owner) -> Response:
        """Prometheus metrics of the caller's jobs, or of everyone's for an owner in `TOWPATH_METRICS_OWNERS`."""
        return Response(await metrics.exposition(owner), media_type=MEDIA_TYPE)

    return router
