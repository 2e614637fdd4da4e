"""The usage log counts each job's day once, however often it is written or summed up."""

from datetime import date
from types import SimpleNamespace

import pytest
from langgraph.store.memory import InMemoryStore

from towpath import Usage
from towpath_graphs.runtime.store import GraphStore
from towpath_store.namespaces import USAGE_ENTRIES, owner_label
from towpath_store.usage_log import UsageLog

pytestmark = pytest.mark.unit
FIRST, SECOND = date(2030, 5, 1), date(2030, 5, 2)


def job(owner, secret):
    days = {day: {"gpt-4o": Usage(input_tokens=100, cost_usd=0.1)} for day in (FIRST, SECOND)}
    return SimpleNamespace(id="the same", run_secret=secret, owner=owner, submitted_by="ann", daily_usage=days)


class CutShort(GraphStore):
    async def delete(self, namespace, keys):
        await super().delete(namespace, keys[:1])
        raise ConnectionError


async def test_repeated_writes_and_a_summing_up_that_was_cut_short_change_no_figure():
    store = GraphStore(memory := InMemoryStore())
    log, jobs = UsageLog(store), [job("legal", "a"), job("legal", "b"), job("legal", "c"), job("sales", "d")]

    async def write_and_check():
        for each in jobs:
            for day in each.daily_usage:
                await log.put(each, day)
        await check()

    async def check():
        assert [(row.day, row.owner, row.input_tokens, row.cost_usd) for row in await log.rows("2030-05")] == [
            (day, *rest) for day in (FIRST, SECOND) for rest in (("legal", 300, 0.3), ("sales", 100, 0.1))
        ]
        assert await log.spent("2030-05", owner_label("legal")) == 0.6

    await write_and_check()
    with pytest.raises(ConnectionError):
        await UsageLog(CutShort(memory)).sum_up(before=SECOND)
    await check()
    await log.sum_up(before=SECOND)
    await check()
    assert {entry["day"] for entry in (await store.search(USAGE_ENTRIES)).values()} == {str(SECOND)}
    await write_and_check()
