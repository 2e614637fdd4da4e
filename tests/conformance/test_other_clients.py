"""Clients that others wrote: RemoteGraph and unmodified deep agents."""

import json

from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command

from tests.support.protocol import collect, new_thread, start, until


async def test_remote_graph_streams_resumes_and_rejoins(client, control):
    thread = await new_thread(client)
    graph, config = RemoteGraph("plain", client=client), {"configurable": {"thread_id": thread}}
    chunks = await collect(graph.astream(control.plan("a", "ask:Why?", "gate:b"), config, stream_mode="updates"))
    assert chunks[0]["step"]["log"] == ["a"]
    assert (await graph.aget_state(config)).next == ("step",)

    resumed = graph.astream(Command(resume="Because"), config, stream_mode="updates", stream_resumable=True)
    assert (await anext(resumed))["step"]["log"] == ["Because"]
    await resumed.aclose()
    run, logs = (await client.runs.list(thread, limit=1))[0]["run_id"], []
    async for part in graph.client.runs.join_stream(thread, run, last_event_id="-1"):
        logs += part.data["step"]["log"] if part.event == "updates" else []
        control.open("b")
    assert logs == ["Because", "b"]
    assert len(await collect(graph.aget_state_history(config))) == 5


def order(*calls):
    return {"messages": [{"role": "user", "content": json.dumps([list(call) for call in calls])}]}


def waiting(control, name):
    return json.dumps([["wait_at", {"control": str(control.folder), "name": name}]])


def launch(description):
    return ("start_async_task", {"subagent_type": "worker", "description": description})


async def test_a_deep_agent_is_woken_when_its_task_ends(client, control):
    thread, run = await start(client, "boss", order(launch(waiting(control, "a"))))
    await client.runs.join(thread, run)
    await control.reached("a")
    control.open("a")

    async def woken():
        return [each["status"] for each in await client.runs.list(thread)] == ["success", "success"]

    await until(woken)
    assert "Heard: a" in json.dumps((await client.threads.get_state(thread))["values"]["messages"][-1])


async def test_a_deep_agent_starts_updates_checks_cancels_and_lists_tasks_at_a_url(client, host, control):
    thread = await new_thread(client)

    async def tell(*calls):
        config = {"configurable": {"worker_url": host.url}}
        return await client.runs.wait(thread, "boss", input=order(*calls), config=config)

    tasks = (await tell(launch(waiting(control, "a")), launch(waiting(control, "b"))))["async_tasks"]
    await until(lambda: sorted(control.journal) == ["a", "b"])
    steered, dropped = tasks
    state = await tell(
        ("update_async_task", {"task_id": steered, "message": "Stop and report."}),
        ("cancel_async_task", {"task_id": dropped}),
    )
    control.open("a")
    control.open("b")
    await client.runs.join(steered, state["async_tasks"][steered]["run_id"])
    state = await tell(("check_async_task", {"task_id": steered}), ("list_async_tasks", {}))
    checked, listed = (json.dumps(message["content"]) for message in state["messages"][-3:-1])
    assert "Heard: Stop and report." in checked
    assert steered in listed
    assert [state["async_tasks"][task]["status"] for task in tasks] == ["success", "cancelled"]
