import asyncio
import json
import uuid

import pytest
from langgraph_sdk.errors import ConflictError, NotFoundError, UnprocessableEntityError

from tests.support.protocol import log_of, new_thread, plan, start, status_of, until


async def test_five_submits_under_one_key_make_one_run(client):
    thread, other = await new_thread(client), await new_thread(client)

    async def submit(on):
        headers = {"Idempotency-Key": "once"}
        return await client.runs.create(on, "plain", input=plan("a"), multitask_strategy="reject", headers=headers)

    (run,) = {each["run_id"] for each in await asyncio.gather(*(submit(thread) for _ in range(5)))}
    assert (await client.runs.join(thread, run))["log"] == ["a"]
    assert (await submit(thread))["run_id"] == run
    assert (await submit(other))["run_id"] != run


async def test_a_replaced_run_that_finishes_later_never_lands(client, control):
    thread, first = await start(client, "plain", control.plan("stubborn:late", "after"))
    await control.reached("stubborn:late")
    assert (await client.runs.wait(thread, "plain", input=plan("b"), multitask_strategy="interrupt"))["log"] == ["b"]
    control.open("late")
    assert (await client.runs.wait(thread, "plain", input=control.plan("gate:late")))["log"] == ["b", "late"]
    replaced = await client.runs.get(thread, first)
    assert (replaced["status"], replaced["cancel_reason"]) == ("interrupted", "replaced")
    assert "after" not in control.journal


async def test_a_cancel_between_a_fast_and_a_slow_tool_keeps_the_fast_ones_result(client, control):
    calls = [["wait_at", {"control": str(control.folder), "name": name}] for name in ("fast", "slow")]
    control.open("fast")
    thread, run = await start(client, "worker", {"messages": [{"role": "user", "content": json.dumps(calls)}]})

    async def fast_is_stored():
        return any(
            task["result"] for task in (await client.threads.get_state(thread))["tasks"] if task["name"] == "tools"
        )

    await until(fast_is_stored)
    await client.runs.cancel(thread, run, wait=True)
    messages = (await client.runs.wait(thread, "worker", input={"messages": ["Go on."]}))["messages"]
    asked = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    assert sorted(message["tool_call_id"] for message in messages if message["type"] == "tool") == sorted(asked)
    results = {message["tool_call_id"]: message["content"] for message in messages if message["type"] == "tool"}
    assert (results[asked[0]], "did not complete" in results[asked[1]]) == ("fast", True)
    assert (len(asked), messages[-1]["content"]) == (2, "Heard: Go on.")
    assert (await client.threads.get_state(thread))["values"]["messages"] == messages


async def test_cancelling_the_head_of_a_queue_lets_the_next_run(client, control):
    thread, first = await start(client, "plain", control.plan("gate:a"))
    second, third = [(await client.runs.create(thread, "plain", input=plan(step)))["run_id"] for step in "bc"]
    await control.reached("gate:a")
    with pytest.raises(ConflictError):
        await client.runs.delete(thread, first)
    await client.runs.cancel(thread, second)
    await client.runs.cancel(thread, first)
    assert (await client.runs.join(thread, third))["log"] == ["c"]


async def test_a_delayed_run_lets_others_by_and_then_runs(client):
    thread, distant = await start(client, "plain", plan("distant"), after_seconds=3600)
    assert (await client.runs.wait(thread, "plain", input=plan("early")))["log"] == ["early"]
    assert (await client.runs.wait(thread, "plain", input=plan("late"), after_seconds=1))["log"] == ["early", "late"]
    assert await status_of(client, thread, distant) == "pending"
    await client.runs.cancel(thread, distant)


async def test_a_cancelled_waiting_run_leaves_a_paused_thread_paused(client):
    thread = await new_thread(client)
    await client.runs.wait(thread, "plain", input=plan("ask:Why?"))
    await client.runs.create(thread, "plain", input=plan("a"), after_seconds=600)
    await client.runs.cancel_many(thread_id=thread, status="pending")
    assert (await client.threads.get(thread))["status"] == "interrupted"


async def test_deleting_a_thread_stops_its_run_and_releases_those_who_wait(client, control):
    thread, run = await start(client, "plain", control.plan("gate:a", "b"))
    await control.reached("gate:a")
    async with client.http.client.stream("GET", f"/threads/{thread}/runs/{run}/join") as joining:
        await client.threads.delete(thread)
        assert json.loads(await joining.aread())["__error__"]["error"] == "NotFound"
    control.open("a")
    await client.threads.create(thread_id=thread, graph_id="plain")
    await client.runs.wait(None, "plain", input=control.plan("gate:a"))
    assert (await log_of(client, thread), control.journal.count("b")) == ([], 0)


async def test_a_strict_resume_of_the_wrong_interrupt_fails_and_leaves_the_question(client):
    thread = await new_thread(client)
    await client.runs.wait(thread, "plain", input=plan("ask:Why?"))
    with pytest.raises(Exception, match="UnknownInterruptError"):
        await client.runs.wait(thread, "plain", command={"resume": {"a" * 32: 1}}, strict_resume=True)
    assert (await client.threads.get(thread))["status"] == "interrupted"
    assert (await client.runs.wait(thread, "plain", command={"resume": False}))["log"] == [False]


async def test_a_second_question_from_one_node_shows_on_the_thread(client):
    thread = await new_thread(client)
    await client.runs.wait(thread, "plain", input=plan("ask_twice:"))
    assert (await client.runs.wait(thread, "plain", command={"resume": 1}))["__interrupt__"][0]["value"] == "second"


async def test_a_graphs_own_callbacks_and_step_limit_stay_in_force(client, control):
    with pytest.raises(Exception, match="GraphRecursionError"):
        await client.runs.wait(None, "configured", input=control.plan(*"abcde"))
    assert control.journal.count("witnessed") == len(control.journal) / 2 < 5
    assert (
        len((await client.runs.wait(None, "configured", input=plan(*"abcde"), config={"recursion_limit": 9}))["log"])
        == 5
    )


async def test_odd_values_read_back_by_one_rule(client):
    thread = await new_thread(client, metadata={"nul": "a\0b"})
    given = plan(*(f"odd:{name}" for name in ("nul", "nan", "bytes", "set", "huge", "object")))
    expected = ["a\0b", None, "/w==", [1], str(10**30), "range(0, 3)"]
    assert (await client.runs.wait(thread, "plain", input=given))["log"] == expected
    assert await log_of(client, thread) == expected
    assert await client.threads.count(metadata={"nul": "a\0b"}) == 1


async def test_checkpoints_rebuild_only_the_classes_that_the_state_declares(client):
    thread = await new_thread(client)
    await client.runs.wait(thread, "typed", input={"log": []})
    assert (await client.runs.wait(thread, "typed"))["log"] == ["Parcel", "dict"]


async def test_settings_named_like_secrets_stay_out_of_checkpoints(client):
    thread = await new_thread(client)
    await client.runs.wait(thread, "plain", input=plan("a"), config={"configurable": {"api_key": "s3", "size": 3}})
    metadata = (await client.threads.get_state(thread))["metadata"]
    assert (metadata["size"], "api_key" in metadata) == (3, False)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"feedback_keys": ["a"]}, "feedback_keys: not supported"),
        ({"langsmith_tracer": {"example_id": "a"}}, "langsmith_tracer.example_id: not supported"),
        ({"stream_mode": "everything"}, "stream_mode"),
        ({"input": {"a": 1}, "command": {"resume": 1}}, "input or command"),
    ],
)
async def test_an_option_that_is_not_honoured_is_refused_by_name(client, body, named):
    with pytest.raises(UnprocessableEntityError, match=named):
        await client.http.post(f"/threads/{await new_thread(client)}/runs", json={"assistant_id": "plain", **body})


async def test_an_unknown_graph_or_checkpoint_is_named(client):
    thread = await new_thread(client)
    with pytest.raises(NotFoundError, match=r"one of plain, .*typo"):
        await client.runs.create(thread, "typo")
    with pytest.raises(NotFoundError, match="Checkpoint"):
        await client.runs.create(thread, "plain", checkpoint_id=str(uuid.uuid4()))


async def test_a_batch_is_stored_whole_or_not_at_all(client):
    thread = await new_thread(client)
    with pytest.raises(NotFoundError):
        await client.runs.create_batch(
            [{"assistant_id": "plain", "thread_id": each} for each in (thread, str(uuid.uuid4()))]
        )
    assert await client.runs.list(thread) == []


async def test_the_agent_protocol_sees_the_same_agents_and_runs(client, control):
    get, post = client.http.get, client.http.post
    (agent,) = await post("/agents/search", json={"name": "chat"})
    assert await get(f"/agents/{agent['agent_id']}") == agent
    assert "messages" in (await get(f"/agents/{agent['agent_id']}/schemas"))["input_schema"]["properties"]
    waited = await post(
        "/runs/wait", json={"agent_id": agent["agent_id"], "messages": [{"role": "user", "content": "hi"}]}
    )
    assert waited["run"]["status"] == "success"
    assert [(each["role"], each["content"]) for each in waited["messages"]] == [
        ("user", "hi"),
        ("assistant", "one two three"),
    ]

    thread, tag = await new_thread(client), {"tag": uuid.uuid4().hex}
    run = (await post("/runs", json={"thread_id": thread, "input": control.plan("a", "gate:b"), "metadata": tag}))[
        "run_id"
    ]
    await control.reached("gate:b")
    assert [each["run_id"] for each in await post("/runs/search", json={"metadata": tag, "status": "running"})] == [run]
    await post(f"/runs/{run}/cancel", json=None)
    assert (await get(f"/runs/{run}/wait"))["values"]["log"] == ["a"]
    assert (await get(f"/runs/{run}"))["status"] == await status_of(client, thread, run) == "interrupted"
    assert (await client.http.patch(f"/threads/{thread}", json={"values": {"log": ["z"]}}))["values"]["log"] == [
        "a",
        "z",
    ]
    await client.http.delete(f"/runs/{run}")
    assert await client.runs.list(thread) == []


async def test_metrics_count_runs_and_the_queue(host, client, http, control):
    await client.runs.wait(None, "plain", input=plan("a"))
    thread, _ = await start(client, "plain", control.plan("gate:a"))
    await client.runs.create(thread, "plain", input=plan("b"))
    await control.reached("gate:a")
    lines = (await http.get(f"{host.runner.url}/metrics")).text.splitlines()
    values = {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines if line[0] != "#")}
    control.open("a")
    for name in ('runs_total{status="success"}', "runs_running", "queue_depth", "queue_age_seconds"):
        assert values[f"towpath_{name}"] > 0
    assert [(await http.get(path)).status_code for path in ("/ready", "/docs", "/")] == [200] * 3


async def test_a_thread_is_found_by_its_values_and_parts_are_extracted(client):
    thread, word = await new_thread(client), uuid.uuid4().hex
    await client.runs.wait(thread, "plain", input=plan("a", word))
    extract = {"last": "values.log[-1]", "graph": "metadata.graph_id", "absent": "values.log[9].x"}
    found = await client.threads.search(values={"log": [word]}, select=["thread_id"], extract=extract)
    assert found == [{"thread_id": thread, "extracted": {"last": word, "graph": "plain", "absent": None}}]


async def test_deleting_an_assistant_can_take_its_threads(client):
    assistant = (await client.assistants.create("plain", context={"colour": "red"}))["assistant_id"]
    used, unused = await new_thread(client), await new_thread(client)
    assert (await client.runs.wait(used, assistant, input=plan("colour:")))["log"] == ["red"]
    await client.assistants.delete(assistant, delete_threads=True)
    assert await client.threads.search(ids=[used, unused], select=["thread_id"]) == [{"thread_id": unused}]
