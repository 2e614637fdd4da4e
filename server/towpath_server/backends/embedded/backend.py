"""Opens the embedded backend."""

import contextlib
from collections.abc import AsyncIterator

from towpath_server.backends.embedded import data_dir
from towpath_server.backends.embedded.memory_streams import MemoryStreams
from towpath_server.backends.embedded.slots import Slots
from towpath_server.backends.embedded.sqlite import open_sqlite
from towpath_server.backends.interface import Backend
from towpath_server.context import ServerContext
from towpath_server.events.signals import Signals
from towpath_server.execution.crash_reports import CrashReports
from towpath_server.execution.runner import Runner
from towpath_server.runs.lifecycle import Lifecycle
from towpath_server.runs.processes import Load, Process
from towpath_server.settings import ServerSettings


@contextlib.asynccontextmanager
async def open_embedded(settings: ServerSettings, signals: Signals) -> AsyncIterator[Backend]:
    """Lock the data folder and open its SQLite file."""
    slots, reports = Slots(settings.concurrency), CrashReports(settings.data_dir / data_dir.CRASH_REPORTS)

    runners: list[Runner] = []

    def processes() -> list[Process]:
        load = Load.here(settings, sum(len(runner.attempts) for runner in runners))
        return [Process(api=True, graphs=None if settings.runner else (), load=load)]

    @contextlib.asynccontextmanager
    async def running(server: ServerContext, runner: Runner | None) -> AsyncIterator[None]:
        if runner is None:
            yield
            return
        await server.db.write(server.lifecycle.restart, reports.read(), server.db.now())
        runners.append(runner)
        slots.start(runner.execute)
        try:
            yield
        finally:
            slots.stop()
            await runner.release_all()

    lifecycle = Lifecycle(slots, settings.max_crashes, settings.stream_retention_seconds)
    streams = MemoryStreams(settings.stream_retention_seconds, settings.stream_buffer_bytes)
    with data_dir.locked(settings.data_dir):
        async with open_sqlite(settings.data_dir / data_dir.DATABASE, signals.announce, fsync=settings.fsync) as db:
            yield Backend(
                db,
                streams,
                lifecycle,
                reports,
                running,
                lambda graph_id: settings.runner,
                processes,
                single_process=True,
            )
