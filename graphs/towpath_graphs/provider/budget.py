"""Holds a budget, a job's or an owner's: each model call reserves its likely cost before it starts.

The store has no atomic update, so each process keeps one record for the budget, of what it has spent and reserved.
It writes its record and then reads the others'. Of two processes that reserve at once, at least one sees the other.
Calls that come together share the write and the read, so a call's cost does not grow with the job's width.
"""

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Generic, TypeVar

from towpath.models.job import Usage
from towpath_graphs.provider.accounts import Account
from towpath_graphs.runtime.context import RunContext
from towpath_graphs.runtime.errors import RunFailed
from towpath_store.budget import LargestCall, Spending
from towpath_store.pricing import cost_of
from towpath_store.telemetry import RunFailure

A = TypeVar("A", bound=Account)

LEASE_SECONDS = 30.0
"""How long the reservations of a process count after its record last changed."""
LONG_DEAD_SECONDS = 600.0
"""A record that is this old when it is first seen has no lease, even if clocks differ by minutes."""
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

    def likely(self, largest: LargestCall | None, *, priced: bool) -> Usage:
        """Until the model has answered once, neither its count nor the length of its replies is known."""
        if largest:
            read = min(int(self.input_tokens * INPUT_MARGIN * max(largest.input_ratio, 1)), self.window)
            written = min(max(USUAL_OUTPUT, 2 * largest.output_tokens), max(self.output_limit, largest.output_tokens))
        else:
            read, written = min(self.window, UNMEASURED_INPUT), self.output_limit
        read = max(read, self.input_tokens)
        cost = cost_of(self.model, read, written, endpoint=self.endpoint) if priced else None
        return Usage(input_tokens=read, output_tokens=written, cost_usd=cost)


class Budget(Generic[A]):
    """One process's view of one budget."""

    def __init__(self, process: str, account: A) -> None:
        self.account = account
        self._process = process
        self._own = Spending()
        self._others: dict[str, tuple[Spending, float]] = {}
        """Each record, and when this process first saw it as it is."""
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
            self._settle(amount, call)  # a cancelled run can no longer write
            raise
        except Exception:
            self._settle(amount, call)
            await self._sync(run)
            raise
        self._settle(amount, call)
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
            await self._sync(run)  # the limit may have been raised
        while not (failure := self._refusal()):
            self._settled.clear()
            amount = call.likely(self._largest(call.model), priced=self.account.limits_cost)
            if self._fits(amount, calls=1):
                return amount
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._settled.wait()
                continue
            await self._sync(run)
        raise RunFailed(failure)

    def _refusal(self) -> RunFailure | None:
        return self.account.failure(self._recorded() + self._own.unrecorded, another_call=True)

    def _fits(self, amount: Usage, calls: int) -> bool:
        """A call by itself always fits, so reservations alone never fail a job."""
        fresh = time.monotonic() - LEASE_SECONDS
        live = [self._own, *(record for record, seen_at in self._others.values() if seen_at > fresh)]
        total = sum((record.reserved for record in live), self._recorded() + self._own.unrecorded + amount)
        return calls + sum(record.calls for record in live) <= 1 or not self.account.failure(total)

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
        self._change_reserved(-amount, -1)
        self._settled.set()

    def _settle(self, amount: Usage, call: Reservation) -> None:
        self._release(amount)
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
                self._own.at = time.time()
                await run.store.put(self.account.namespace, self._process, self._own.model_dump(mode="json"))
                self._written, self._written_at = revision, time.monotonic()
            counted = await self.account.read(run)  # before the records, which are then at least as new
            stored = await run.store.search(self.account.namespace)
            self._take_in({process: Spending.model_validate(each) for process, each in stored.items()}, counted)
            self._synced = covered

    def _take_in(self, records: dict[str, Spending], counted: Usage) -> None:
        """Plain graphs and remote workers keep no record, and nobody does for a month that has no budget yet."""
        if (earlier := records.pop(self._process, None)) and not self._synced:
            self._own = earlier.model_copy(update={"reserved": Usage(), "calls": 0})
        for process, record in records.items():
            if process not in self._others and record.at < time.time() - LONG_DEAD_SECONDS:
                self._others[process] = record, -math.inf
            elif process not in self._others or self._others[process][0] != record:
                self._others[process] = record, time.monotonic()
        known = [counted - self._recorded(), self._own.unrecorded, *(each.unrecorded for each in records.values())]
        self._own.unrecorded = Usage(
            input_tokens=max(each.input_tokens for each in known),
            output_tokens=max(each.output_tokens for each in known),
            cost_usd=max(each.cost_usd or 0 for each in known),
        )
