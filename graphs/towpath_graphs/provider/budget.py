"""Holds a job's budget: each model call reserves its likely cost before it starts.

The store has no atomic update, so each process keeps one record for the job, of what it has spent and reserved.
It writes its record and then reads the others'. Of two processes that reserve at once, at least one sees the other.
Calls that come together share the write and the read, so a call's cost does not grow with the job's width.
"""

import asyncio
import random
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_
from uuid import uuid4
from weakref import WeakValueDictionary

from langgraph.config import get_config

from towpath.models.job import Usage
from towpath.models.spec import Limits
from towpath_graphs.runtime.context import RunContext
from towpath_graphs.runtime.errors import RunFailed
from towpath_store.budget import LargestCall, Spending, budget_failure
from towpath_store.namespaces import JobKey
from towpath_store.pricing import cost_of
from towpath_store.run_credentials import CONFIG_KEY
from towpath_store.telemetry import RunFailure

LEASE_SECONDS = 30.0
"""How long the reservations of a process count after its record last changed."""
POLL_SECONDS = 0.2
USUAL_OUTPUT = 8192
INPUT_MARGIN = 1.25
UNMEASURED_INPUT = 128_000


@dataclass
class Reservation:
    """A call's size before it is made. The caller sets `used` once it is answered."""

    model: str
    endpoint: str | None
    input_tokens: int
    window: int
    output_limit: int
    used: Usage | None = None

    def likely(self, largest: LargestCall | None, limits: Limits) -> Usage:
        """Until the model has answered once in this job, neither its count nor the length of its replies is known."""
        if largest:
            read = min(int(self.input_tokens * INPUT_MARGIN * max(largest.input_ratio, 1)), self.window)
            written = min(max(USUAL_OUTPUT, 2 * largest.output_tokens), max(self.output_limit, largest.output_tokens))
        else:
            read, written = min(self.window, UNMEASURED_INPUT), self.output_limit
        read = max(read, self.input_tokens)
        cost = cost_of(self.model, read, written, endpoint=self.endpoint) if limits.max_cost_usd else None
        return Usage(input_tokens=read, output_tokens=written, cost_usd=cost)


class Budget:
    """One process's view of one job's budget."""

    def __init__(self, process: str) -> None:
        self._process = process
        self._own = Spending()
        self._others: dict[str, tuple[Spending, float]] = {}
        """Each record, and when this process first saw it as it is."""
        self._unrecorded = Usage()
        """What the job has used beyond the records: plain graphs, remote workers and older releases keep none."""
        self._limits = Limits()
        self._ended: RunFailure | None = None
        self._queue, self._syncing, self._settled = asyncio.Lock(), asyncio.Lock(), asyncio.Event()
        self._asked = self._synced = self._written = 0
        self._written_at = 0.0

    @asynccontextmanager
    async def reserved(self, run: RunContext, call: Reservation) -> AsyncIterator[None]:
        """Wait until the call fits beside those in flight. Only money that has been spent refuses it."""
        amount = await self._reserve(run, call)
        try:
            yield
        except asyncio.CancelledError:
            self._release(amount)  # a cancelled run can no longer write
            raise
        except Exception:
            self._release(amount)
            await self._sync(run)
            raise
        self._release(amount)
        self._spend(call)
        await self._sync(run)

    async def heartbeat(self, run: RunContext) -> None:
        """Keep this process's reservations counted by the others."""
        if self._own.calls and time.monotonic() > self._written_at + LEASE_SECONDS / 3:
            self._own.revision += 1
            await self._sync(run)

    async def _reserve(self, run: RunContext, call: Reservation) -> Usage:
        if not self._synced:
            await self._sync(run)
        while True:
            async with self._queue:
                amount = await self._wait_for_room(run, call)
                self._change_reserved(amount, 1)
            try:
                await self._sync(run)
            except BaseException:
                self._release(amount)
                raise
            if not self._refusal() and self._fits(Usage(), calls=0):
                return amount
            self._release(amount)
            await self._sync(run)
            await asyncio.sleep(random.uniform(0, POLL_SECONDS))  # two processes may have given way to each other

    async def _wait_for_room(self, run: RunContext, call: Reservation) -> Usage:
        if self._refusal():
            await self._sync(run)  # a retry may have raised the limit
        while not (failure := self._refusal()):
            self._settled.clear()
            if self._fits(amount := call.likely(self._largest(call.model), self._limits), calls=1):
                return amount
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._settled.wait()
                continue
            await self._sync(run)
        raise RunFailed(failure)

    def _refusal(self) -> RunFailure | None:
        return self._ended or budget_failure(self._recorded() + self._unrecorded, self._limits, another_call=True)

    def _fits(self, amount: Usage, calls: int) -> bool:
        """A call by itself always fits, so reservations alone never fail a job."""
        fresh = time.monotonic() - LEASE_SECONDS
        live = [self._own, *(record for record, seen_at in self._others.values() if seen_at > fresh)]
        total = sum((record.reserved for record in live), self._recorded() + self._unrecorded + amount)
        return calls + sum(record.calls for record in live) <= 1 or not budget_failure(total, self._limits)

    def _recorded(self) -> Usage:
        return sum((record.spent for record, _ in self._others.values()), self._own.spent)

    def _largest(self, model: str) -> LargestCall | None:
        records = [self._own, *(record for record, _ in self._others.values())]
        known = [record.largest[model] for record in records if model in record.largest]
        return reduce(or_, known) if known else None

    def _change_reserved(self, amount: Usage, calls: int) -> None:
        own = self._own
        own.calls, own.revision = own.calls + calls, own.revision + 1
        own.reserved = own.reserved + amount if own.calls else Usage()

    def _release(self, amount: Usage) -> None:
        self._change_reserved(_minus(Usage(), amount), -1)
        self._settled.set()

    def _spend(self, call: Reservation) -> None:
        if used := call.used:
            size = LargestCall(input_ratio=used.input_tokens / call.input_tokens, output_tokens=used.output_tokens)
            self._own.spent += used
            self._own.largest[call.model] = self._own.largest.get(call.model, size) | size

    async def _sync(self, run: RunContext) -> None:
        """Write this process's record and read the rest, unless another call has done so since this one asked."""
        self._asked = asked = self._asked + 1
        async with self._syncing:
            if self._synced >= asked:
                return
            covered, revision = self._asked, self._own.revision
            if revision != self._written:
                await run.job_store.put_spending(self._process, self._own)
                self._written, self._written_at = revision, time.monotonic()
            job = await run.job()  # before the records, which are then at least as new as its usage
            stored = await run.job_store.spending()
            if (earlier := stored.pop(self._process, None)) and not self._synced:
                self._own = Spending(revision=earlier.revision, spent=earlier.spent, largest=earlier.largest)
            for key, record in stored.items():
                if key not in self._others or self._others[key][0] != record:
                    self._others[key] = record, time.monotonic()
            if (beyond := _minus(job.usage, self._recorded())).tokens > self._unrecorded.tokens:
                self._unrecorded = beyond
            self._limits = job.limits
            self._ended = (
                None if job.open else RunFailure(code="stopped", message=f"The job has ended as {job.status}.")
            )
            self._synced = covered


def _minus(whole: Usage, part: Usage) -> Usage:
    return Usage(
        input_tokens=whole.input_tokens - part.input_tokens,
        output_tokens=whole.output_tokens - part.output_tokens,
        cost_usd=(whole.cost_usd or 0) - (part.cost_usd or 0),
    )


_budgets: WeakValueDictionary[tuple[str, JobKey, str], Budget] = WeakValueDictionary()
_recent: deque[Budget] = deque(maxlen=256)
"""Keeps a job's view between its calls, which saves reading it again."""


def budget_of(run: RunContext) -> Budget:
    """The running loop's view of a job's budget. The run secret tells a job from a deleted one that had its id."""
    process, secret = _process_id(asyncio.get_running_loop()), get_config()["configurable"][CONFIG_KEY]["ticket"]
    if (budget := _budgets.get(key := (process, run.job_key, secret))) is None:
        budget = _budgets[key] = Budget(process)
        _recent.append(budget)
    return budget


@lru_cache(maxsize=1024)
def _process_id(loop: asyncio.AbstractEventLoop) -> str:
    return uuid4().hex
