import asyncio
import contextlib

from tests.support.protocol import collect, new_thread, plan, start, status_of, until


def data(parts, event):
    return [part.data for part in parts if part.event == event]


async def test_state_modes_stream_each_step(client):
    modes = ["values", "updates", "custom", "tasks", "checkpoints", "debug"]
    parts = await collect(
        client.runs.stream(await new_thread(client), "plain", input=plan("emit:2"), stream_mode=modes)
    )
    assert (parts[0].event, parts[0].data["attempt"]) == ("metadata", 1)
    assert [each["log"] for each in data(parts, "values")] == [[], ["2"]]
    assert data(parts, "updates") == [{"step": {"todo": [], "log": ["2"]}}]
    assert [each["n"] for each in data(parts, "custom")] == [0, 1]
    assert [(each["name"], "result" in each) for each in data(parts, "tasks")] == [("step", False), ("step", True)]
    assert [each["next"] for each in data(parts, "checkpoints")] == [["__start__"], ["step"], []]
    assert {each["type"] for each in data(parts, "debug")} == {"checkpoint", "task", "task_result"}


async def test_message_modes_stream_tokens(client):
    tuples, partials, events = await asyncio.gather(
        *(
            collect(client.runs.stream(None, "chat", input={"messages": ["hi"]}, stream_mode=mode))
            for mode in ("messages-tuple", "messages", "events")
        )
    )
    assert "".join(chunk["content"] for chunk, _ in data(tuples, "messages")) == "one two three"
    assert {metadata["langgraph_node"] for _, metadata in data(tuples, "messages")} == {"speak"}
    assert [each[0]["content"] for each in data(partials, "messages/partial")][::2] == [
        "one",
        "one two",
        "one two three",
    ]
    assert len(data(partials, "messages/metadata")) == 1
    tokens = [
        each["data"]["chunk"]["content"] for each in data(events, "events") if each["event"] == "on_chat_model_stream"
    ]
    assert "".join(tokens) == "one two three"


async def test_subgraph_events_carry_their_namespace_only_when_asked_for(client):
    deep, shallow = await asyncio.gather(
        *(
            collect(client.runs.stream(None, "nested", input=plan("a"), stream_mode="updates", stream_subgraphs=asked))
            for asked in (True, False)
        )
    )
    assert [part.event.partition(":")[0] for part in deep] == ["metadata", "updates|inner", "updates"]
    assert [part.event for part in shallow] == ["metadata", "updates"]


async def test_a_stream_ends_with_the_error_or_the_interrupt(client):
    failed, paused = await asyncio.gather(
        collect(client.runs.stream(None, "plain", input=plan("fail:it"))),
        collect(client.runs.stream(await new_thread(client), "plain", input=plan("ask:Why?"), stream_mode="updates")),
    )
    assert (failed[-1].event, failed[-1].data) == ("error", {"error": "ValueError", "message": "it broke"})
    assert paused[-1].data["__interrupt__"][0]["value"] == "Why?"


async def test_a_client_rejoins_after_its_last_event_with_nothing_lost_or_repeated(client, control):
    given = control.plan("emit:5", "gate:a", "emit:3")
    thread, run = await start(client, "plain", given, stream_mode="custom", stream_resumable=True)
    await control.reached("gate:a")
    seen = []
    async with contextlib.aclosing(client.runs.join_stream(thread, run, last_event_id="-1")) as parts:
        async for part in parts:
            seen.append(part)
            if len(data(seen, "custom")) == 5:
                break
    rejoined = asyncio.create_task(collect(client.runs.join_stream(thread, run, last_event_id=seen[-1].id)))
    control.open("a")
    seen += await rejoined
    assert [each["n"] for each in data(seen, "custom")] == [0, 1, 2, 3, 4, 0, 1, 2]


async def test_leaving_a_stream_cancels_the_run_if_asked(client, control):
    thread = await new_thread(client)
    parts = client.runs.stream(thread, "plain", input=control.plan("gate:a"), on_disconnect="cancel")
    run = (await anext(parts)).data["run_id"]
    await control.reached("gate:a")
    await parts.aclose()

    async def cancelled():
        return await status_of(client, thread, run) == "interrupted"

    await until(cancelled)


async def test_a_thread_stream_follows_one_run_after_another(client):
    thread, seen = await new_thread(client), []

    async def follow():
        async for part in await client.threads.join_stream(thread):
            seen.append(part)

    async def listening():
        """Nothing tells a client when its stream has begun, so empty runs are made until one is heard."""
        await collect(client.runs.stream(thread, "plain", input=plan()))
        return seen

    following = asyncio.create_task(follow())
    try:
        await until(listening)
        for step in "ab":
            run = await client.runs.create(thread, "plain", input=plan(step), after_seconds=1)
        done = {"status": "run_done", "run_id": run["run_id"]}
        await until(lambda: any(done.items() <= each.items() for each in data(seen, "metadata")))
    finally:
        following.cancel()
    logs = [each["log"] for each in data(seen, "values") if each.get("todo") or each["log"]]
    assert logs == [[], ["a"], ["a"], ["a", "b"]]
