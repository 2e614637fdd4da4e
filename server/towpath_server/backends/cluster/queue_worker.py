"""Procrastinate's worker, on a thread of its own, so that a graph that blocks the event loop stops no heartbeat."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, LiteralString

import psycopg
from procrastinate import App, JobContext, PsycopgConnector
from procrastinate.exceptions import ConnectorException
from psycopg_pool import AsyncConnectionPool

from towpath_server.backends.cluster.queue import TASK, queue_of
from towpath_server.db import T
from towpath_server.execution.runner import Runner
from towpath_server.settings import ServerSettings

logger = logging.getLogger(__name__)
_PAUSE = 0.25
"""Between tries while Postgres is down. Also between polls, which find delayed runs and any missed notification."""


class _RetryingConnector(PsycopgConnector):
    """Waits out an outage. The stock one raises, and its worker then abandons runs that are in good health."""

    async def execute_query_async(self, query: LiteralString, **arguments: Any) -> None:
        try:
            await _retry_until_connected(partial(super().execute_query_async, query, **arguments))
        except ConnectorException as error:
            if not isinstance(error.__cause__, psycopg.errors.RaiseException):  # Finishing a job that was taken over.
                raise

    async def execute_query_one_async(self, query: LiteralString, **arguments: Any) -> Any:
        return await _retry_until_connected(partial(super().execute_query_one_async, query, **arguments))

    async def execute_query_all_async(self, query: LiteralString, **arguments: Any) -> Any:
        return await _retry_until_connected(partial(super().execute_query_all_async, query, **arguments))

    async def listen_notify(self, *args: Any, **kwargs: Any) -> None:
        await _retry_until_connected(partial(super().listen_notify, *args, **kwargs))


async def _retry_until_connected(call: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await call()
        except ConnectorException as error:
            if not isinstance(error.__cause__, psycopg.OperationalError):
                raise
        await asyncio.sleep(_PAUSE)


async def _commit_at_once(connection: psycopg.AsyncConnection[Any]) -> None:
    """A process that is paused then holds no job's row locked."""
    await connection.set_autocommit(True)


class QueueWorker:
    """Takes queue jobs from the queue, and has the runner execute them on the server's loop."""

    def __init__(self, address: str, settings: ServerSettings, runner: Runner) -> None:
        self._address, self._settings, self._runner = address, settings, runner
        self._loop = asyncio.get_running_loop()
        self._probation = asyncio.Lock()
        self._stop: Future[None] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._work()), name="towpath-engine", daemon=True)

    @contextlib.asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """Leaving takes no more jobs and releases the runs."""
        self._thread.start()
        try:
            yield
        finally:
            self._stop.set_result(None)
            await self._runner.release_all()
            await asyncio.to_thread(self._thread.join, 2)

    async def _work(self) -> None:
        app = App(connector=_RetryingConnector())
        app.task(name=TASK, pass_context=True)(self._run_on_server_loop)
        pool = AsyncConnectionPool(
            self._address, min_size=1, max_size=3, open=False, timeout=1, reconnect_timeout=1, configure=_commit_at_once
        )
        async with pool, app.open_async(pool):
            worker = asyncio.create_task(self._keep_working(app))
            await asyncio.wrap_future(self._stop)
            worker.cancel()
            await asyncio.wait([worker])

    async def _keep_working(self, app: App) -> None:
        settings = self._settings
        queues: Any = [queue_of(graph) for graph in settings.graphs] or None
        while not self._stop.done():
            try:
                await app.run_worker_async(
                    queues=queues,
                    concurrency=settings.concurrency,
                    fetch_job_polling_interval=_PAUSE,
                    abort_job_polling_interval=86_400,
                    update_heartbeat_interval=settings.lease_seconds / 4,
                    stalled_worker_timeout=86_400,  # Any shorter, and a new worker would prune one that is paused.
                    delete_jobs="always",
                    install_signal_handlers=False,
                )
            except Exception:
                logger.exception("The queue's worker stopped, and starts again")
            await asyncio.sleep(_PAUSE)

    async def _run_on_server_loop(self, context: JobContext, run_id: str, probation: float) -> None:
        execution = self._execute(run_id, str(context.job.id), probation)
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(execution, self._loop))

    async def _execute(self, run_id: str, token: str, probation: float) -> None:
        if not probation:
            return await self._runner.execute(run_id, token)
        async with self._probation:
            execution = asyncio.create_task(self._runner.execute(run_id, token))
            await asyncio.wait([execution], timeout=probation)
        return await execution
