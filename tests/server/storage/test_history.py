"""State, history, copy, fork, prune and rollback give the same for delta channels as for plain ones."""

import asyncio

import pytest

from tests.support.protocol import log_of, new_thread, plan, start

pytestmark = pytest.mark.parametrize("graph", ["plain", "delta"])
STEPS = [f"s{number}" for number in range(17)]


async def test_history_copies_and_forks_hold_the_right_state(client, graph):
    thread = await new_thread(client)
    await client.runs.wait(thread, graph, input=plan(*STEPS))
    history = await client.threads.get_history(thread, limit=len(STEPS))
    assert [each["values"]["log"] for each in history] == [STEPS[:size] for size in range(len(STEPS), 0, -1)]

    copy = (await client.threads.copy(thread))["thread_id"]
    fork = await client.runs.wait(thread, graph, input=plan("fork"), checkpoint_id=history[8]["checkpoint_id"])
    assert fork["log"] == await log_of(client, thread) == [*STEPS[:9], "fork"]
    assert (await client.threads.get_state(thread, history[0]["checkpoint"]))["values"]["log"] == STEPS
    await client.threads.delete(thread)
    assert (await client.runs.wait(copy, graph, input=plan("more")))["log"] == [*STEPS, "more"]
    assert await client.threads.get_state(copy, select=["values.todo", "next"]) == {"values": {"todo": []}, "next": []}


async def test_after_40_turns_a_prune_leaves_less_history_and_the_same_state(client, graph):
    thread, log = await new_thread(client), [str(number) for number in range(40)]
    runs = await client.runs.create_batch(
        [{"thread_id": thread, "assistant_id": graph, "input": plan(each)} for each in log]
    )
    await client.runs.join(thread, runs[-1]["run_id"])
    for turn in ("one more", "and another"):
        assert await client.threads.prune([thread], strategy="keep_latest") == {"pruned_count": 1}
        assert [each["values"]["log"] for each in await client.threads.get_history(thread)] == [log]
        log.append(turn)
        assert (await client.runs.wait(thread, graph, input=plan(turn)))["log"] == await log_of(client, thread) == log


async def test_a_rollback_restores_the_state_and_the_open_question(client, control, graph):
    thread = await new_thread(client)
    await client.runs.wait(thread, graph, input=control.plan("a", "ask:Why?", *STEPS, "gate:b"))
    before = await client.threads.get(thread), await client.threads.get_history(thread)
    run = await client.runs.create(thread, graph, command={"resume": "wrong", "update": {"log": ["wrong"]}})
    await control.reached("gate:b")
    await client.runs.cancel(thread, run["run_id"], action="rollback", wait=True)

    after = await client.threads.get(thread)
    assert [after[key] for key in ("status", "values", "interrupts")] == [
        before[0][key] for key in ("status", "values", "interrupts")
    ]
    assert await client.threads.get_history(thread) == before[1]
    control.open("b")
    await client.runs.wait(thread, graph, command={"resume": "right"})
    assert await log_of(client, thread) == ["a", "right", *STEPS, "b"]


async def test_history_is_paged_while_twenty_threads_are_busy(client, graph):
    runs = [await start(client, graph, plan(*STEPS[:8])) for _ in range(20)]

    async def page_through(thread, run):
        await client.threads.get_history(thread)
        await client.runs.join(thread, run)
        steps, before = [], None
        while page := await client.threads.get_history(thread, limit=4, before=before):
            steps += [each["metadata"]["step"] for each in page]
            before = page[-1]["checkpoint_id"]
        return steps

    assert await asyncio.gather(*(page_through(*run) for run in runs)) == [list(range(8, -2, -1))] * 20
