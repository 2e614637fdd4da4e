"""A run context lasts as long as one attempt at a run."""

import gc

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore

from tests.support.stored_job import StoredJob
from towpath_graphs.runtime.context import RunContext, current_run, known_run

pytestmark = pytest.mark.unit


def graph_of(*nodes, store=None):
    named = [(f"node{number}", node) for number, node in enumerate(nodes)]
    return StateGraph(MessagesState).add_sequence(named).add_edge(START, "node0").compile(store=store)


class Fenced(InMemoryStore):
    """One attempt's way to a store, as a server gives it."""

    def __init__(self, store):
        self.store, self.superseded = store, False

    async def abatch(self, operations):
        assert not self.superseded, "Superseded"
        return await self.store.abatch(operations)


async def test_a_second_attempt_does_not_use_the_store_of_a_first_that_is_still_unwinding():
    job = await StoredJob().open({})
    config, first, reported = await job.task("t"), Fenced(job.store), []

    async def report(state):
        await (await current_run()).save_report()
        reported.append(True)

    paused = graph_of(report, report, store=first).astream({"messages": []}, config)
    await anext(paused)
    first.superseded = True
    await graph_of(report, store=Fenced(job.store)).ainvoke({"messages": []}, config)
    await paused.aclose()
    assert len(reported) == 2


async def test_the_steps_and_subgraphs_of_an_attempt_share_a_context_and_none_is_left_after_it():
    job, totals = await StoredJob().open({}), []

    async def count(state):
        gc.collect()
        run = await current_run()
        run.report.usage.input_tokens += 1
        totals.append(known_run().report.usage.input_tokens)

    async def inner(state):
        await graph_of(count).ainvoke({"messages": []})

    for task in "abc":
        await graph_of(count, inner, count, store=job.store).ainvoke({"messages": []}, await job.task(task))
    assert totals == [1, 2, 3] * 3
    gc.collect()
    gc.collect()  # the first frees what held them
    assert not [each for each in gc.get_objects() if type(each) is RunContext and each.job_key == job.job_key]
