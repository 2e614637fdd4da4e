"""Opens the cluster backend for one process."""

import asyncio
import contextlib
import logging
import tempfile
from collections.abc import AsyncIterator, Coroutine
from pathlib import Path
from typing import Any

from towpath_server.backends.cluster import schema
from towpath_server.backends.cluster.bus import Bus, connect
from towpath_server.backends.cluster.membership import HEARTBEATS_PER_LEASE, Membership
from towpath_server.backends.cluster.postgres import Postgres, address_of
from towpath_server.backends.cluster.queue import Queue
from towpath_server.backends.cluster.queue_worker import QueueWorker
from towpath_server.backends.cluster.stream_log import RedisStreamLog
from towpath_server.backends.cluster.streams import RedisStreams
from towpath_server.backends.interface import Backend
from towpath_server.context import ServerContext
from towpath_server.db import Database
from towpath_server.errors import StartupError
from towpath_server.events.changes import Change
from towpath_server.events.signals import Signals
from towpath_server.events.waiting import wait_for_event
from towpath_server.execution.crash_reports import CrashReports
from towpath_server.execution.runner import Runner
from towpath_server.runs.lifecycle import Lifecycle
from towpath_server.settings import ServerSettings


@contextlib.asynccontextmanager
async def open_cluster(settings: ServerSettings, signals: Signals) -> AsyncIterator[Backend]:
    """A process needs Postgres to start, but not Redis."""
    for name in ("procrastinate", "psycopg"):  # They log every queue job and every try to connect.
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
        bus = Bus(redis, prefix, settings.lease_seconds / HEARTBEATS_PER_LEASE)
        streams = RedisStreams(RedisStreamLog(redis, prefix, settings), bus, settings)
        _forward_changes(signals, bus)
        signals.on_change.append(streams.on_change)
        spawn(bus.keep_listening())
        await wait_for_event(bus.first_try_done, 2)
        spawn(bus.keep_sending(), streams.keep_sending(), streams.keep_renewing())

        lifecycle = Lifecycle(Queue(), settings.max_crashes, settings.stream_retention_seconds)
        membership = Membership(database(1), bus, signals, lifecycle, reports, settings)

        @contextlib.asynccontextmanager
        async def running(server: ServerContext, runner: Runner | None) -> AsyncIterator[None]:
            await membership.heartbeat()
            heartbeats = asyncio.create_task(membership.run(runner.attempts if runner else ()))
            try:
                async with QueueWorker(address, settings, runner).working() if runner else contextlib.nullcontext():
                    yield
            finally:
                heartbeats.cancel()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(2):
                        await streams.flush()
                        await membership.leave()

        yield Backend(
            db, streams, lifecycle, reports, running, membership.serves, membership.processes, single_process=False
        )


async def prepare(db: Database) -> str:
    """Bring the schema up to date, and return the cluster's id."""
    try:
        return await db.write(schema.prepare)
    except StartupError:
        raise
    except Exception as error:
        raise StartupError(f"Cannot set up the database of TOWPATH_DATABASE_URL. {error}") from error


def _forward_changes(signals: Signals, bus: Bus) -> None:
    """Send this process's changes over the bus, as lists, and deliver those of other processes."""

    def receive(fields: list[Any]) -> None:
        change = Change(*fields)
        signals.deliver(change._replace(metadata=fields[4].encode(), namespace=tuple(change.namespace)))

    signals.on_commit.append(lambda change: bus.send("change", [*change[:4], change.metadata.decode(), *change[5:]]))
    signals.on_maybe_missed.append(bus.report_loss)
    bus.handlers["change"] = receive
    bus.on_loss.append(signals.resync)
