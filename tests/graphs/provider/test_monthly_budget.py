"""What a monthly budget does with models that are free or have no price, and what it costs an owner who has none."""

import json
from collections import Counter

import pytest
from langchain_openai import ChatOpenAI
from langgraph.store.memory import InMemoryStore

from tests.support.model import say
from tests.support.stored_job import StoredJob
from towpath_graphs import create_worker
from towpath_graphs.provider import accounts
from towpath_graphs.runtime.errors import RunFailed
from towpath_store.namespaces import MONTHLY_BUDGETS
from towpath_store.pricing import price_list


class Counting(InMemoryStore):
    """Counts operations by each label of their namespace."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    async def abatch(self, ops):
        self.counts.update(label for op in ops for label in getattr(op, "namespace", None) or op.namespace_prefix)
        return await super().abatch(ops)


@pytest.fixture(autouse=True)
def _prices(monkeypatch):
    monkeypatch.setenv("TOWPATH_MODEL_PRICES", json.dumps({"free": {"input": 0, "output": 0}}))
    price_list.cache_clear()
    yield
    price_list.cache_clear()


async def ask(job, model, name, script, task="one"):
    worker = create_worker(model=ChatOpenAI(model=name, base_url=model.url, api_key="none"))
    worker.store = job.store
    await worker.ainvoke({"messages": [("user", script.marker)]}, await job.task(task))


async def test_a_spent_budget_lets_a_free_model_answer_and_refuses_one_with_no_price(model):
    job, script = await StoredJob().open({}), model.script(say("Done."))
    await job.kv.put(MONTHLY_BUDGETS, job.job_key.owner, {"owner": "legal", "monthly_usd": 0})
    await ask(job, model, "free", script)
    with pytest.raises(RunFailed, match=r"no price is known for the model home-made\. .*TOWPATH_MODEL_PRICES"):
        await ask(job, model, "home-made", script)
    with pytest.raises(RunFailed, match=r"legal has spent \$0\.00 this month, and its monthly budget is \$0\.00"):
        await ask(job, model, "gpt-4o", script)
    assert len(script.calls) == 1


async def test_an_owner_with_no_budget_pays_one_read_for_many_calls(model, monkeypatch):
    monkeypatch.setattr(accounts, "READ_AGAIN_SECONDS", 3600)
    job, script = await StoredJob(Counting()).open({}), model.script(say("Done."))
    for number in range(3):
        await ask(job, model, "gpt-4o", script, f"task-{number}")
    assert len(script.calls) == 3
    assert [job.store.counts[label] for label in ("budgets", "usage", "spending")] == [1, 0, 0]
