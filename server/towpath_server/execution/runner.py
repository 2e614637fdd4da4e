"""Executes a queued run: claims it, supervises its attempt, and records how it ended."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from towpath_server.context import ServerContext
from towpath_server.db import T, retry_until_available
from towpath_server.encoding import describe
from towpath_server.errors import Superseded
from towpath_server.events.waiting import wait_for_event
from towpath_server.execution.attempt import Attempt
from towpath_server.execution.crash_reports import CrashReports
from towpath_server.execution.current_run import TrackedAttempt, current_attempt
from towpath_server.runs.crash_policy import Blame
from towpath_server.runs.lifecycle import Outcome
from towpath_server.storage import checkpoint_ids, runs

logger = logging.getLogger("towpath_server.runs.runner")  # the released name, which log filters may use
GRACE_SECONDS = 1
"""How long a graph gets to unwind. After that it is left behind, and its fence keeps it from writing."""
_SHUTDOWN = "leaving"
_PAUSES = (0.1, 0.5, 2)


class Runner:
    """Executes runs in this process, for any dispatcher."""

    def __init__(self, server: ServerContext, reports: CrashReports) -> None:
        self._server, self._reports = server, reports
        self.attempts: set[tuple[str, str]] = set()
        """The (run id, token) pairs whose graphs are going."""
        self._shutting_down = False
        self._wakeups: set[asyncio.Event] = set()
        self._idle = asyncio.Event()

    async def execute(self, run_id: str, token: str) -> None:
        """Return when the run has ended, has been released, or turns out not to be this token's."""
        server = self._server
        with server.signals.watch(run_id) as wakeup:
            self._wakeups.add(wakeup)
            if self._shutting_down:
                wakeup.set()
            try:
                await self._execute(run_id, token, wakeup)
            except Superseded:
                logger.info("Run %s has moved on", run_id)
            except Exception as error:
                logger.exception("Run %s fails, because its start or its end cannot be stored", run_id)
                await self._fail(run_id, token, error)
            finally:
                self._wakeups.remove(wakeup)
                if not self._wakeups:
                    self._idle.set()

    async def release_all(self, seconds: float = 3) -> None:
        """Stop every attempt and release its run. One that cannot be recorded in time counts as a crash."""
        self._shutting_down = True
        self._idle.clear()
        for wakeup in self._wakeups:
            wakeup.set()
        if self._wakeups:
            await wait_for_event(self._idle, seconds)

    async def _execute(self, run_id: str, token: str, wakeup: asyncio.Event) -> None:
        server, lifecycle = self._server, self._server.lifecycle
        claimed = await _retrying(server.db.write, lifecycle.claim, run_id, token, server.db.now())
        if claimed is None:
            return
        run, thread, resumed, newest_checkpoint = claimed
        checkpoint_ids.continue_after(newest_checkpoint)
        if crashed_before := run["attempts"] > 1:
            self._reports.watch(token)
        current_attempt.set(TrackedAttempt(run_id, token, watched=crashed_before))
        attempt = Attempt(server, run, thread, token)
        ending = run["cancel_action"] or await self._supervise(attempt, run_id, token, wakeup, resumed=resumed)
        while ending is not None:
            if ending == _SHUTDOWN:
                if self._reports.culprit == token:
                    lost, blame = [(run_id, token)], {token: Blame.CULPRIT}
                    await _retrying(server.db.write, lifecycle.recover, lost, blame, server.db.now())
                else:
                    await _retrying(server.db.write, lifecycle.release, run_id, token, server.db.now())
                return
            outcome = ending if isinstance(ending, Outcome) else await attempt.cancelled(ending)
            ending = await _retrying(server.db.write, lifecycle.finish, run_id, token, outcome, server.db.now())

    async def _fail(self, run_id: str, token: str, error: Exception) -> None:
        """Keep trying, since nothing else would free the run's thread while this process lives."""
        server = self._server
        while not self._shutting_down:
            try:
                return await _retrying(
                    server.db.write, server.lifecycle.fail, run_id, token, describe(error), server.db.now()
                )
            except Exception as second_error:
                logger.warning("The failure of run %s cannot be stored yet: %r", run_id, second_error)
                await asyncio.sleep(_PAUSES[-1])
        return None

    async def _supervise(
        self, attempt: Attempt, run_id: str, token: str, wakeup: asyncio.Event, *, resumed: bool
    ) -> Outcome | str:
        """The attempt's outcome, or the reason why it was stopped."""
        work = asyncio.create_task(attempt.run(resumed=resumed))
        work.add_done_callback(lambda _: wakeup.set())
        limit = self._server.settings.run_timeout_seconds
        reason = None
        self.attempts.add((run_id, token))
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(limit):
                    while not (work.done() or reason):
                        await wait_for_event(wakeup, None)
                        reason = None if work.done() else await self._reason_to_stop(run_id, token)
        finally:
            self.attempts.discard((run_id, token))
            finished = work.done()
            if not finished:
                work.cancel()
                await asyncio.wait([work], timeout=GRACE_SECONDS)
        if reason:
            return reason
        if not finished:
            error = {"error": "TimeoutError", "message": f"The run took more than {limit:g} seconds."}
            return Outcome("timeout", error, await attempt.state())
        if work.cancelled():
            return Outcome(
                "error", {"error": "CancelledError", "message": "A node was cancelled."}, await attempt.state()
            )
        return work.result()

    async def _reason_to_stop(self, run_id: str, token: str) -> str | None:
        if self._shutting_down:
            return _SHUTDOWN
        run = await _retrying(self._server.db.read_small, runs.summary, run_id)
        if run is None or run["token"] != token:
            raise Superseded
        action: str | None = run["cancel_action"]
        return action


async def _retrying(operation: Callable[..., Awaitable[T]], /, *args: Any) -> T:
    """Wait out an outage, and try a few more times after any other error of the database."""
    for pause in _PAUSES:
        try:
            return await retry_until_available(operation, *args)
        except Exception as error:
            logger.warning("A database call failed, and is tried again: %r", error)
            await asyncio.sleep(pause)
    return await retry_until_available(operation, *args)
