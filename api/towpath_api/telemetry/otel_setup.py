"""Turns traces on, if a collector is named. Otherwise OpenTelemetry is not even imported."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from towpath_api.storage.repository import JobRepository

if TYPE_CHECKING:
    from towpath_api.telemetry.otel import Traces

log = logging.getLogger(__name__)


@asynccontextmanager
async def tracing(repository: JobRepository, endpoint: str | None) -> AsyncIterator[None]:
    if not endpoint or (traces := await asyncio.to_thread(_open, endpoint)) is None:
        yield
        return
    repository.observers.append(traces.observe)
    try:
        yield
    finally:
        repository.observers.remove(traces.observe)
        await asyncio.to_thread(traces.close)


def _open(endpoint: str) -> "Traces | None":
    try:
        from towpath_api.telemetry.otel import Traces
    except ImportError:
        log.error(
            "TOWPATH_OTLP_ENDPOINT is set, but no trace is sent. In Towpath's checkout, run: pip install '.[otel]'"
        )
        return None
    return Traces(endpoint)
