import uuid

import pytest
from langgraph_sdk.errors import ConflictError, NotFoundError, UnprocessableEntityError

from tests.support.protocol import log_of, new_thread, plan


async def test_a_thread_is_created_once_changed_and_deleted(client):
    name = str(uuid.uuid4())
    made = await client.threads.create(thread_id=name, metadata={"a": 1})
    assert (made["thread_id"], made["status"], made["values"]) == (name, "idle", None)
    with pytest.raises(ConflictError):
        await client.threads.create(thread_id=name)
    assert (await client.threads.create(thread_id=name, if_exists="do_nothing"))["metadata"] == {"a": 1}
    assert (await client.threads.update(name, metadata={"b": 2}))["metadata"] == {"a": 1, "b": 2}
    assert (await client.threads.get_state(name))["values"] == {}

    await client.threads.delete(name)
    with pytest.raises(NotFoundError):
        await client.threads.get(name)
    with pytest.raises(UnprocessableEntityError):
        await client.threads.get("not-a-uuid")


async def test_threads_are_searched_by_metadata_ids_and_status(client):
    tag = uuid.uuid4().hex
    names = [await new_thread(client, metadata={"tag": tag, "odd": n % 2, "deep": {"n": n}}) for n in range(4)]

    async def found(**wanted):
        return [each["thread_id"] for each in await client.threads.search(**wanted)]

    assert await found(metadata={"tag": tag}, sort_by="created_at", sort_order="desc") == names[::-1]
    assert await found(metadata={"tag": tag}, sort_by="created_at", sort_order="asc", limit=2, offset=1) == names[1:3]
    assert set(await found(metadata={"tag": tag, "odd": 1})) == {names[1], names[3]}
    assert await found(metadata={"tag": tag, "deep": {"n": 2}}) == [names[2]]
    assert set(await found(ids=names[:2])) == set(names[:2])
    assert await found(metadata={"tag": tag}, status="busy") == []
    assert await client.threads.count(metadata={"tag": tag, "odd": 0}) == 2
    assert await client.threads.search(ids=names[:1], select=["status"]) == [{"status": "idle"}]


async def test_a_thread_starts_with_a_history(client):
    updates = [{"updates": [{"values": {"log": [entry]}, "as_node": "step"}]} for entry in "ab"]
    name = await new_thread(client, graph_id="plain", supersteps=updates)
    assert await log_of(client, name) == ["a", "b"]


async def test_a_thread_agrees_with_its_state_when_paused_and_when_finished(client):
    name = await new_thread(client)
    await client.runs.wait(name, "plain", input=plan("a", "ask:Why?"))
    thread, state = await client.threads.get(name), await client.threads.get_state(name)
    assert (thread["status"], thread["values"], state["next"]) == ("interrupted", state["values"], ["step"])
    assert thread["interrupts"] == {state["tasks"][0]["id"]: state["interrupts"]}
    assert state["interrupts"][0]["value"] == "Why?"

    await client.runs.wait(name, "plain", command={"resume": {state["interrupts"][0]["id"]: "Because"}})
    thread, state = await client.threads.get(name), await client.threads.get_state(name)
    assert (thread["status"], thread["values"], thread["interrupts"]) == ("idle", state["values"], {})
    assert state["values"]["log"] == ["a", "Because"]


async def test_history_is_paged_read_at_a_checkpoint_and_forked(client):
    name = await new_thread(client)
    await client.runs.wait(name, "plain", input=plan("a", "b", "c"))
    history = await client.threads.get_history(name)
    assert [each["values"]["log"] for each in history] == [["a", "b", "c"], ["a", "b"], ["a"], [], []]
    assert (
        await client.threads.get_history(name, limit=2, before={"configurable": history[0]["checkpoint"]})
        == history[1:3]
    )
    assert await client.threads.get_history(name, metadata={"source": "input"}) == history[-1:]

    after_a = history[2]["checkpoint"]
    assert (await client.threads.get_state(name, after_a))["values"]["log"] == ["a"]
    assert (await client.threads.get_state(name, checkpoint_id=after_a["checkpoint_id"]))["values"]["log"] == ["a"]
    fork = await client.threads.update_state(name, {"todo": ["z"]}, checkpoint=after_a)
    assert (await client.runs.wait(name, "plain", checkpoint=fork["checkpoint"]))["log"] == ["a", "z"]


async def test_a_paused_subgraph_shows_its_own_state(client):
    name = await new_thread(client)
    await client.runs.wait(name, "nested", input=plan("a", "ask:Why?"))
    (task,) = (await client.threads.get_state(name, subgraphs=True))["tasks"]
    assert task["state"]["values"]["log"] == ["a"]
    (task,) = (await client.threads.get_state(name))["tasks"]
    assert (await client.threads.get_state(name, task["checkpoint"]))["values"]["log"] == ["a"]


async def test_a_copy_goes_its_own_way_and_pruning_deletes(client):
    name = await new_thread(client, graph_id="plain", metadata={"a": 1})
    await client.threads.update_state(name, {"log": ["a"]}, as_node="step")
    copy = await client.threads.copy(name)
    await client.threads.update_state(copy["thread_id"], {"log": ["b"]}, as_node="step")
    assert copy["metadata"]["a"] == 1
    assert (await log_of(client, name), await log_of(client, copy["thread_id"])) == (["a"], ["a", "b"])

    assert await client.threads.prune([name]) == {"pruned_count": 1}
    with pytest.raises(NotFoundError):
        await client.threads.get(name)
