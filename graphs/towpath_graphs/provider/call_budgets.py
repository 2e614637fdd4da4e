"""The budgets that one model call must fit: its job's, and its owner's monthly one if there is one."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from datetime import UTC, datetime
from functools import lru_cache
from uuid import uuid4
from weakref import WeakValueDictionary

from langgraph.config import get_config

from towpath_graphs.provider.accounts import JobAccount, MonthAccount
from towpath_graphs.provider.budget import A, Budget, Reservation
from towpath_graphs.runtime.context import RunContext
from towpath_graphs.runtime.errors import RunFailed
from towpath_store.kv import Namespace
from towpath_store.pricing import cost_of
from towpath_store.run_credentials import CONFIG_KEY
from towpath_store.telemetry import RunFailure
from towpath_store.usage_log import month_of

Key = tuple[str, Namespace, str]


class CallBudgets:
    """Every call reserves in its job's budget first, so no two calls wait for each other."""

    def __init__(self, run: RunContext, call: Reservation) -> None:
        self._run, self._call = run, call
        self._process = _process_id(asyncio.get_running_loop())
        secret = get_config()["configurable"][CONFIG_KEY]["ticket"]
        self._job = _view(_jobs, self._process, JobAccount(run.job_key), secret)
        self._month: Budget[MonthAccount] | None = None

    @asynccontextmanager
    async def reserved(self) -> AsyncIterator[None]:
        async with self._job.reserved(self._run, self._call):
            if self._counts_monthly():
                account = MonthAccount(self._run.job_key.owner, month_of(datetime.now(UTC).date()))
                self._month = _view(_months, self._process, account)
            async with self._month.reserved(self._run, self._call) if self._month else nullcontext():
                yield

    async def heartbeat(self) -> None:
        await self._job.heartbeat(self._run)
        if self._month:
            await self._month.heartbeat(self._run)

    def _counts_monthly(self) -> bool:
        """A model that is free cannot pass a budget. One with no price could, unseen, so it is refused."""
        if (monthly := self._job.account.monthly) is None:
            return False
        if (cost := cost_of(self._call.model, 1, 1, endpoint=self._call.endpoint)) is None:
            raise RunFailed(RunFailure(code="model_error", message=monthly.without_price(self._call.model)))
        return cost > 0


_jobs: WeakValueDictionary[Key, Budget[JobAccount]] = WeakValueDictionary()
_months: WeakValueDictionary[Key, Budget[MonthAccount]] = WeakValueDictionary()
_recent: deque[object] = deque(maxlen=256)
"""Keeps a view between its calls, which saves reading it again."""


def _view(views: WeakValueDictionary[Key, Budget[A]], process: str, account: A, secret: str = "") -> Budget[A]:
    """The process's view of the account. A job's run `secret` tells it from a deleted one that had its id."""
    if (budget := views.get(key := (process, account.namespace, secret))) is None:
        budget = views[key] = Budget(process, account)
        _recent.append(budget)
    return budget


@lru_cache(maxsize=1024)
def _process_id(loop: asyncio.AbstractEventLoop) -> str:
    return uuid4().hex
