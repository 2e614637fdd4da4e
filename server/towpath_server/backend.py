"""What differs between one process on SQLite and a cluster."""

import contextlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from towpath_server import folder
from towpath_server.core import Core
from towpath_server.db import Database
from towpath_server.db.sqlite import open_sqlite
from towpath_server.errors import StartupError
from towpath_server.live.memory import MemoryStreams
from towpath_server.live.signals import Signals
from towpath_server.live.streams import Streams
from towpath_server.runs.dispatch import Dispatcher
from towpath_server.runs.runner import Runner
from towpath_server.runs.slots import Slots
from towpath_server.settings import ServerSettings


@dataclass(frozen=True)
class Backend:
    """The seams, filled."""

    db: Database
    streams: Streams
    dispatcher: Dispatcher
    running: Callable[[Core, Runner], contextlib.AbstractAsyncContextManager[None]]
    """While it is open, this process recovers lost runs and executes offered ones. Leaving hands them back."""
    single_process: bool


def open_backend(settings: ServerSettings, signals: Signals) -> contextlib.AbstractAsyncContextManager[Backend]:
    """The backend that the settings ask for. It gives each change that it commits to `signals.announce`."""
    if settings.database_url or settings.redis_url:
        raise StartupError("This build has no cluster mode: unset TOWPATH_DATABASE_URL and TOWPATH_REDIS_URL.")
    return _embedded(settings, signals)


@contextlib.asynccontextmanager
async def _embedded(settings: ServerSettings, signals: Signals) -> AsyncIterator[Backend]:
    slots = Slots(settings.concurrency)

    @contextlib.asynccontextmanager
    async def running(core: Core, runner: Runner) -> AsyncIterator[None]:
        await core.db.write(core.lifecycle.restart, time.time())
        slots.start(runner.execute)
        try:
            yield
        finally:
            slots.stop()
            await runner.hand_back_all()

    streams = MemoryStreams(settings.stream_retention_seconds, settings.stream_buffer_bytes)
    with folder.hold(settings.data_dir):
        async with open_sqlite(settings.data_dir / folder.DATABASE, signals.announce, fsync=settings.fsync) as db:
            yield Backend(db, streams, slots, running, single_process=True)
