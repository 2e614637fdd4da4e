"""Executing a dispatched run: claim it, watch over its attempt, and record how it ended."""

import asyncio
import contextlib
import logging
import time

from towpath_server.core import Core
from towpath_server.db import patiently
from towpath_server.errors import Superseded
from towpath_server.live.waiting import rung
from towpath_server.runs.attempt import Attempt
from towpath_server.runs.lifecycle import Outcome
from towpath_server.storage import runs

logger = logging.getLogger(__name__)
GRACE_SECONDS = 1
"""How long a graph gets to unwind. After that it is left behind, and its fence keeps it from writing."""
_LEAVING = "leaving"


class Runner:
    """Executes runs in this process, for any dispatcher."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self.attempts: set[tuple[str, str]] = set()
        """The (run id, token) pairs whose graphs are going."""
        self._leaving = False
        self._bells: set[asyncio.Event] = set()
        self._idle = asyncio.Event()

    async def execute(self, run_id: str, token: str) -> None:
        """Return when the run has ended, has been handed back, or turns out not to be this token's."""
        core = self._core
        with core.signals.watch(run_id) as bell:
            self._bells.add(bell)
            if self._leaving:
                bell.set()
            try:
                await self._execute(run_id, token, bell)
            except Superseded:
                logger.info("Run %s has moved on", run_id)
            finally:
                self._bells.remove(bell)
                if not self._bells:
                    self._idle.set()

    async def hand_back_all(self, seconds: float = 3) -> None:
        """Stop every attempt and give its run back. One that cannot be recorded in time counts as a crash."""
        self._leaving = True
        self._idle.clear()
        for bell in self._bells:
            bell.set()
        if self._bells:
            await rung(self._idle, seconds)

    async def _execute(self, run_id: str, token: str, bell: asyncio.Event) -> None:
        core, lifecycle = self._core, self._core.lifecycle
        claimed = await patiently(core.db.write, lifecycle.claim, run_id, token, time.time())
        if claimed is None:
            return
        run, thread, again = claimed
        attempt = Attempt(core, run, thread, token)
        ending = run["cancel_action"] or await self._oversee(attempt, run_id, token, bell, again=again)
        while ending is not None:
            if ending == _LEAVING:
                await patiently(core.db.write, lifecycle.hand_back, run_id, token, time.time())
                return
            outcome = ending if isinstance(ending, Outcome) else await attempt.cancelled(ending)
            ending = await patiently(core.db.write, lifecycle.finish, run_id, token, outcome, time.time())

    async def _oversee(
        self, attempt: Attempt, run_id: str, token: str, bell: asyncio.Event, *, again: bool
    ) -> Outcome | str:
        """The attempt's outcome, or the reason why it was stopped."""
        work = asyncio.create_task(attempt.run(again=again))
        work.add_done_callback(lambda _: bell.set())
        limit = self._core.settings.run_timeout_seconds
        reason = None
        self.attempts.add((run_id, token))
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(limit):
                    while not (work.done() or reason):
                        await rung(bell, None)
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
        if self._leaving:
            return _LEAVING
        run = await patiently(self._core.db.peek, runs.brief, run_id)
        if run is None or run["token"] != token:
            raise Superseded
        action: str | None = run["cancel_action"]
        return action
