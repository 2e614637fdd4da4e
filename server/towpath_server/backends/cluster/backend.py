"""Putting a cluster's process together."""

import asyncio
import contextlib
import logging
import tempfile
from collections.abc import AsyncIterator, Coroutine
from pathlib import Path
from typing import Any

from towpath_server.app.context import ServerContext
from towpath_server.backends import Backend
from towpath_server.backends.cluster import schema
from towpath_server.backends.cluster.bus import Bus, connect
from towpath_server.backends.cluster.membership import ROUNDS_PER_LEASE, Membership
from towpath_server.backends.cluster.postgres import Postgres, address_of
from towpath_server.backends.cluster.queue import Queue
from towpath_server.backends.cluster.queue_worker import QueueWorker
from towpath_server.backends.cluster.stream_log import Logs
from towpath_server.backends.cluster.streams import RedisStreams
from towpath_server.db import Database
from towpath_server.errors import StartupError
from towpath_server.events.changes import Change
from towpath_server.events.signals import Signals
from towpath_server.events.waiting import wait_for_event
from towpath_server.runs.crash_reports import CrashReports
from towpath_server.runs.lifecycle import Lifecycle
from towpath_server.runs.runner import Runner
from towpath_server.settings import ServerSettings


@contextlib.asynccontextmanager
async def open_cluster(settings: ServerSettings, signals: Signals) -> AsyncIterator[Backend]:
    """A process needs Postgres to start, but not Redis."""
    for name in ("procrastinate", "psycopg"):  # One tells of every job, the other of every try to connect.
        logging.getLogger(name).setLevel(logging.ERROR)
    address, redis = address_of(settings.database_url or ""), connect(settings.redis_url or "")
    async with contextlib.AsyncExitStack() as stack:

        def database(size: int) -> Postgres:
            stack.push_async_callback((db := Postgres(address, size, signals.announce, signals.maybe_missed)).close)
            return db

        def spawn(*loops: Coroutine[Any, Any, None]) -> None:
            for loop in loops:
                stack.callback(asyncio.create_task(loop).cancel)

        stack.push_async_callback(redis.aclose)
        db = database(settings.database_connections)
        cluster_id = await prepare(db)
        prefix = f"towpath:{cluster_id}"
        reports = CrashReports(Path(tempfile.gettempdir(), f"towpath-crashes-{cluster_id}"))
        bus = Bus(redis, prefix, settings.lease_seconds / ROUNDS_PER_LEASE)
        streams = RedisStreams(Logs(redis, prefix, settings), bus, settings)
        _relay(signals, bus)
        signals.on_change.append(streams.notice)
        spawn(bus.keep_listening())
        await wait_for_event(bus.settled, 2)
        spawn(bus.keep_sending(), streams.keep_sending(), streams.keep_renewing())

        lifecycle = Lifecycle(Queue(), settings.max_crashes, settings.stream_retention_seconds)
        watch = Membership(database(1), bus, signals, lifecycle, reports, settings)

        @contextlib.asynccontextmanager
        async def running(server: ServerContext, runner: Runner | None) -> AsyncIterator[None]:
            await watch.heartbeat()
            watching = asyncio.create_task(watch.run(runner.attempts if runner else ()))
            try:
                async with QueueWorker(address, settings, runner).working() if runner else contextlib.nullcontext():
                    yield
            finally:
                watching.cancel()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(2):
                        await streams.flush()
                        await watch.leave()

        yield Backend(db, streams, lifecycle, reports, running, watch.serves, single_process=False)


async def prepare(db: Database) -> str:
    """Bring the schema up to date, and return the cluster's id."""
    try:
        return await db.write(schema.prepare)
    except StartupError:
        raise
    except Exception as error:
        raise StartupError(f"Cannot set up the database of TOWPATH_DATABASE_URL. {error}") from error


def _relay(signals: Signals, bus: Bus) -> None:
    """Changes cross between processes as lists."""

    def hear(note: list[Any]) -> None:
        change = Change(*note)
        signals.deliver(change._replace(metadata=note[4].encode(), namespace=tuple(change.namespace)))

    signals.on_commit.append(lambda change: bus.send("change", [*change[:4], change.metadata.decode(), *change[5:]]))
    signals.on_doubt.append(bus.admit_loss)
    bus.handlers["change"] = hear
    bus.on_loss.append(signals.resync)
