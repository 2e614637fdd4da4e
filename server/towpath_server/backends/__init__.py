"""What differs between one process on SQLite and a cluster."""

import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from towpath_server.app.context import ServerContext
from towpath_server.backends.embedded import data_dir
from towpath_server.backends.embedded.memory_streams import MemoryStreams
from towpath_server.backends.embedded.slots import Slots
from towpath_server.backends.embedded.sqlite import open_sqlite
from towpath_server.db import Database
from towpath_server.errors import StartupError, cluster_drivers
from towpath_server.events.signals import Signals
from towpath_server.events.streams import Streams
from towpath_server.runs.crash_reports import CrashReports
from towpath_server.runs.lifecycle import Lifecycle
from towpath_server.runs.runner import Runner
from towpath_server.settings import ServerSettings


@dataclass(frozen=True)
class Backend:
    """The seams, filled."""

    db: Database
    streams: Streams
    lifecycle: Lifecycle
    crash_reports: CrashReports
    running: Callable[[ServerContext, Runner | None], contextlib.AbstractAsyncContextManager[None]]
    """While it is open, lost runs are recovered, and the runner, if any, executes runs. Leaving hands them back."""
    serves: Callable[[str], bool]
    """Whether a live runner takes runs of a graph."""
    single_process: bool


def open_backend(settings: ServerSettings, signals: Signals) -> contextlib.AbstractAsyncContextManager[Backend]:
    """The backend that the settings ask for. It gives each change that it commits to `signals.announce`."""
    if not (settings.database_url or settings.redis_url or settings.graphs or settings.runner_only):
        return _embedded(settings, signals)
    if unset := [f"TOWPATH_{name.upper()}" for name in ("database_url", "redis_url") if not getattr(settings, name)]:
        raise StartupError(f"A cluster needs Postgres and Redis. Set {' and '.join(unset)}.")
    with cluster_drivers():
        from towpath_server.backends.cluster.backend import open_cluster
    return open_cluster(settings, signals)


@contextlib.asynccontextmanager
async def _embedded(settings: ServerSettings, signals: Signals) -> AsyncIterator[Backend]:
    slots, reports = Slots(settings.concurrency), CrashReports(settings.data_dir / data_dir.CRASH_REPORTS)

    @contextlib.asynccontextmanager
    async def running(server: ServerContext, runner: Runner | None) -> AsyncIterator[None]:
        if runner is None:
            yield
            return
        await server.db.write(server.lifecycle.restart, reports.read(), server.db.now())
        slots.start(runner.execute)
        try:
            yield
        finally:
            slots.stop()
            await runner.release_all()

    lifecycle = Lifecycle(slots, settings.max_crashes, settings.stream_retention_seconds)
    streams = MemoryStreams(settings.stream_retention_seconds, settings.stream_buffer_bytes)
    with data_dir.hold(settings.data_dir):
        async with open_sqlite(settings.data_dir / data_dir.DATABASE, signals.announce, fsync=settings.fsync) as db:
            yield Backend(
                db, streams, lifecycle, reports, running, lambda graph_id: settings.runner, single_process=True
            )
