import asyncio
import uuid

import pytest
from langgraph_sdk.errors import ConflictError, NotFoundError

from tests.support.protocol import log_of, new_thread, plan, start, status_of, until


async def test_a_background_run_is_joined_listed_and_deleted(client):
    thread = await new_thread(client, metadata={"from_thread": 1})
    told = []
    run = await client.runs.create(thread, "plain", input=plan("a"), metadata={"own": 2}, on_run_created=told.append)
    assert told == [{"run_id": run["run_id"], "thread_id": thread}]
    assert (run["status"], run["multitask_strategy"]) == ("pending", "enqueue")
    assert {"from_thread": 1, "own": 2, "graph_id": "plain"}.items() <= run["metadata"].items()

    assert (await client.runs.join(thread, run["run_id"]))["log"] == ["a"]
    assert await client.runs.list(thread, status="success", select=["run_id"]) == [{"run_id": run["run_id"]}]
    assert await client.runs.list(thread, status="error") == []
    with pytest.raises(NotFoundError):
        await client.runs.cancel(thread, run["run_id"])
    await client.runs.delete(thread, run["run_id"])
    assert await client.runs.list(thread) == []


async def test_a_failed_run_names_its_error_and_no_input_goes_on_from_the_last_step(client, control):
    thread = await new_thread(client)
    with pytest.raises(Exception, match="ValueError: it broke"):
        await client.runs.wait(thread, "plain", input=control.plan("a", "fail:it", "b"))
    failed = await client.threads.get(thread)
    assert (failed["status"], failed["error"]) == ("error", {"error": "ValueError", "message": "it broke"})

    control.open("it")
    assert (await client.runs.wait(thread, "plain"))["log"] == ["a", "it", "b"]
    assert control.journal.count("a") == 1
    assert not (await client.threads.get(thread))["error"]


async def test_a_cancel_keeps_finished_steps_and_no_input_goes_on(client, control):
    thread, run = await start(client, "plain", control.plan("a", "b", "gate:c"), durability="sync")
    await control.reached("gate:c")
    assert (await client.threads.get(thread))["status"] == "busy"
    await client.runs.cancel(thread, run, wait=True)
    assert (await status_of(client, thread, run), await log_of(client, thread)) == ("interrupted", ["a", "b"])

    control.open("c")
    assert (await client.runs.wait(thread, "plain"))["log"] == ["a", "b", "c"]


async def test_reject_refuses_a_second_run_and_enqueue_holds_it(client, control):
    thread, _ = await start(client, "plain", control.plan("gate:a"))
    await control.reached("gate:a")
    with pytest.raises(ConflictError):
        await client.runs.create(thread, "plain", input=plan("never"), multitask_strategy="reject")
    with pytest.raises(ConflictError):
        await client.threads.update_state(thread, {"log": ["never"]})
    second = await client.runs.create(thread, "plain", input=plan("b"), multitask_strategy="enqueue")
    control.open("a")
    assert (await client.runs.join(thread, second["run_id"]))["log"] == ["a", "b"]


@pytest.mark.parametrize(("strategy", "log", "runs"), [("interrupt", ["a", "c"], 2), ("rollback", ["c"], 1)])
async def test_a_new_run_replaces_the_one_in_flight(client, control, strategy, log, runs):
    thread, _ = await start(client, "plain", control.plan("a", "gate:b"), durability="sync")
    await control.reached("gate:b")
    assert (await client.runs.wait(thread, "plain", input=plan("c"), multitask_strategy=strategy))["log"] == log
    assert [run["status"] for run in await client.runs.list(thread)] == ["success", "interrupted"][:runs]


async def test_delayed_runs_wait_and_are_cancelled_together(client):
    thread = await new_thread(client)
    runs = [(await client.runs.create(thread, "plain", input=plan("a"), after_seconds=600))["run_id"] for _ in "12"]
    assert (await client.threads.get(thread))["status"] == "busy"
    await client.runs.cancel_many(thread_id=thread, run_ids=runs)
    assert [await status_of(client, thread, run) for run in runs] == ["interrupted"] * 2


async def test_a_missing_thread_is_refused_unless_it_is_to_be_created(client):
    thread = str(uuid.uuid4())
    with pytest.raises(NotFoundError):
        await client.runs.create(thread, "plain", input=plan("a"))
    assert (await client.runs.wait(thread, "plain", input=plan("a"), if_not_exists="create"))["log"] == ["a"]
    assert (await client.threads.get(thread))["values"]["log"] == ["a"]


async def test_a_stateless_run_leaves_its_thread_only_if_asked(client):

    results = await asyncio.gather(
        client.runs.wait(None, "plain", input=plan("a")),
        client.runs.create(None, "plain", input=plan("b"), on_completion="keep"),
        client.runs.create_batch([{"assistant_id": "plain", "input": plan(step)} for step in "cd"]),
    )
    assert results[0]["log"] == ["a"]
    assert (await client.runs.join(results[1]["thread_id"], results[1]["run_id"]))["log"] == ["b"]
    assert (await client.threads.get(results[1]["thread_id"]))["status"] == "idle"
    batch = [run["thread_id"] for run in results[2]]
    assert len(set(batch)) == 2

    async def gone():
        return not await client.threads.search(ids=batch)

    await until(gone)


async def test_breakpoints_pause_and_commands_update_and_jump(client):
    before, after = await new_thread(client), await new_thread(client)
    paused = await asyncio.gather(
        client.runs.wait(before, "plain", input=plan("a"), interrupt_before=["step"]),
        client.runs.wait(after, "plain", input=plan("a", "b"), interrupt_after="*"),
    )
    assert [each["log"] for each in paused] == [[], ["a"]]
    assert (await client.threads.get(before))["status"] == "interrupted"
    done = await asyncio.gather(
        client.runs.wait(before, "plain", command={"update": {"todo": ["changed"]}}),
        client.runs.wait(after, "plain"),
    )
    assert [each["log"] for each in done] == [["changed"], ["a", "b"]]
    sent = await client.runs.wait(after, "plain", command={"goto": {"node": "step", "input": plan("sent")}})
    assert sent["log"] == ["a", "b", "sent"]


async def test_config_context_and_chosen_headers_reach_the_graph(client):
    thread = await new_thread(client)
    headers = {"x-tenant": "acme", "x-tenant-secret": "hidden"}
    steps = plan("setting:size", "setting:thread_id", "setting:x-tenant", "setting:x-tenant-secret")
    by_config, by_context = await asyncio.gather(
        client.runs.wait(thread, "plain", input=steps, config={"configurable": {"size": 3}}, headers=headers),
        client.runs.wait(None, "plain", input=plan("colour:", "setting:colour"), context={"colour": "red"}),
    )
    assert by_config["log"] == [3, thread, "acme", None]
    assert by_context["log"] == ["red", "red"]


async def test_a_run_does_not_inherit_the_config_of_the_one_before(client):
    thread = await new_thread(client)
    await client.runs.create(thread, "plain", input=plan("a"), config={"configurable": {"size": 3}})
    assert (await client.runs.wait(thread, "plain", input=plan("setting:size")))["log"] == ["a", None]


async def test_exit_durability_stores_only_the_last_checkpoint(client):
    thread = await new_thread(client)
    await client.runs.wait(thread, "plain", input=plan("a", "b"), durability="exit")
    assert [each["values"]["log"] for each in await client.threads.get_history(thread)] == [["a", "b"]]


async def test_builders_and_factories_run(client):
    factories = ("sync_factory", "async_factory", "managed_factory")
    results = await asyncio.gather(
        client.runs.wait(None, "builder", input=plan("builder")),
        *(
            client.runs.wait(None, name, input={"log": []}, config={"configurable": {"word": name}})
            for name in factories
        ),
    )
    assert [each["log"] for each in results] == [[name] for name in ("builder", *factories)]


async def test_an_entrypoint_pauses_and_returns(client):
    thread = await new_thread(client)
    assert (await client.runs.wait(thread, "functional", input={"number": 3}))["__interrupt__"][0]["value"] == "Good?"
    assert await client.runs.wait(thread, "functional", command={"resume": "yes"}) == {"square": 9, "verdict": "yes"}
    assert (await client.threads.get(thread))["values"] == {"square": 9, "verdict": "yes"}


async def test_a_sync_node_blocks_without_stopping_other_runs(client, control):
    thread, run = await start(client, "blocking", control.plan())
    await control.reached("blocking")
    assert (await client.runs.wait(None, "plain", input=plan("a")))["log"] == ["a"]
    control.open("blocking")
    assert (await client.runs.join(thread, run))["log"] == ["blocking", {"from": "a thread"}]


async def test_cors_follows_the_config(client):
    async def allowed(origin):
        headers = {"origin": origin, "access-control-request-method": "GET"}
        return (await client.http.client.options("/threads", headers=headers)).headers.get(
            "access-control-allow-origin"
        )

    assert (await allowed("https://app.example"), await allowed("https://other.example")) == (
        "https://app.example",
        None,
    )
