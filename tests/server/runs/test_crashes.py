"""Real processes, killed and started again."""

import asyncio
import contextlib
import signal
import sqlite3
import time
import uuid
from datetime import datetime

import httpx
import psycopg
import pytest
from langgraph_sdk import get_client

from tests.support.clocks import clock_shifted
from tests.support.hosts import towpath_host
from tests.support.protocol import PROJECT, Control, collect, log_of, new_thread, plan, start, status_of, until


@pytest.fixture(scope="module")
def host():
    with towpath_host(PROJECT / "small.json") as running:
        yield running


async def test_after_kill_9_every_run_goes_on_and_nothing_is_applied_twice(host, client, tmp_path):
    """One restart serves every case."""
    controls = {}
    for name in ("queue", "delta", "answer", "by_id", "nested", "update", "accepted"):
        (tmp_path / name).mkdir()
        controls[name] = Control(tmp_path / name)

    queue, running = await start(client, "plain", controls["queue"].plan("a", "gate:b") | {"log": ["given"]})
    queued = (await client.runs.create(queue, "plain", input=plan("c")))["run_id"]
    delta = await start(client, "delta", controls["delta"].plan("a", "gate:b") | {"log": ["given"]})

    async def resumed(name, graph, steps, command):
        thread = await new_thread(client)
        asked = (await client.runs.wait(thread, graph, input=controls[name].plan(*steps)))["__interrupt__"][0]["id"]
        return thread, (await client.runs.create(thread, graph, command=command(asked)))["run_id"]

    waits = ("ask_then_wait:b", "ask:again")
    answer = await resumed("answer", "plain", waits, lambda asked: {"resume": "yes"})
    by_id = await resumed("by_id", "plain", waits, lambda asked: {"resume": {asked: "yes"}})
    update = await resumed("update", "delta", waits, lambda asked: {"resume": "yes", "update": {"log": ["once"]}})
    nested = await resumed("nested", "nested", ("ask:first", "gate:b", "ask:again"), lambda asked: {"resume": "yes"})
    for name, control in controls.items():
        if name != "accepted":
            await control.reached("gate:b" if name in ("queue", "delta", "nested") else "answered:b")
    accepted = await start(client, "plain", controls["accepted"].plan("gate:b"))

    host.restart()
    for control in controls.values():
        control.open("b")

    assert (await client.runs.join(queue, queued))["log"] == ["given", "a", "b", "c"]
    assert controls["queue"].journal == ["a", "gate:b", "gate:b", "c"]
    assert [(await client.runs.get(queue, run))["attempts"] for run in (running, queued)] == [2, 1]
    assert (await client.runs.join(*delta))["log"] == await log_of(client, delta[0]) == ["given", "a", "b"]
    assert (await client.runs.join(*accepted))["log"] == ["b"]
    for run, log in ((answer, ["yes"]), (by_id, ["yes"]), (update, ["once", "yes"]), (nested, [])):
        result = await client.runs.join(*run)
        assert (result["log"], result["__interrupt__"][0]["value"]) == (log, "again")
    assert controls["nested"].journal.count("ask:first") == 2
    assert (await client.runs.wait(nested[0], "nested", command={"resume": "no"}))["log"] == ["yes", "b", "no"]
    assert "towpath_run_recoveries_total 0.0" not in (await client.http.client.get("/metrics")).text


async def test_sigterm_hands_runs_back_free_and_streams_pick_up_again(host, client, control):
    thread = await new_thread(client)
    given = control.plan("a", "b", "off_the_loop:c", "d")
    streaming = asyncio.create_task(collect(client.runs.stream(thread, "plain", input=given, on_disconnect="cancel")))
    await control.reached("off_the_loop:c")

    assert await asyncio.to_thread(host.terminate) == 0
    await asyncio.to_thread(host.start)
    control.open("c")

    parts = await streaming
    assert parts[-1].data["log"] == ["a", "b", "c", "d"]
    assert "gap" in [part.event for part in parts]
    assert control.journal == ["a", "b", "off_the_loop:c", "off_the_loop:c", "d"]
    assert [(run["status"], run["attempts"]) for run in await client.runs.list(thread)] == [("success", 1)]


async def test_a_run_that_kills_its_process_fails_alone_after_five_deaths_of_any_kind(host, client, control):
    bystanders = [await start(client, "plain", control.plan(step)) for step in ("gate:a", "off_the_loop:a")]
    thread, run = await start(client, "plain", control.plan("die:term,segfault,kill!,segfault!,exit"))
    await until(lambda: len(control.journal) == 3)
    control.open("death")
    deaths = []

    async def convicted():
        if not host.alive:
            deaths.append(host.process.poll())
            host.start(wait=False)
        with contextlib.suppress(httpx.TransportError):
            async with httpx.AsyncClient(trust_env=False) as plain:
                found = await plain.get(f"{host.url}/threads/{thread}/runs/{run}")
                return found.json().get("status") == "error"
        await asyncio.sleep(0.2)
        return False

    await until(convicted, 300)
    assert deaths == [0, -signal.SIGSEGV, -signal.SIGKILL, -signal.SIGSEGV, 9]
    assert (await client.runs.join(thread, run))["__error__"] == {
        "error": "RunCrashed",
        "message": "The server's process died 5 times while it ran this run's code.",
    }
    assert (await client.runs.wait(thread, "plain", input=plan("b")))["log"] == ["b"]
    control.open("a")
    assert [(await client.runs.join(*each))["log"] for each in bystanders] == [["a"], ["a"]]


async def test_kills_from_outside_during_one_slow_step_do_not_fail_its_run(host, client, control):
    run = await start(client, "plain", control.plan("a", "off_the_loop:b"))
    for kills in range(5):
        await control.reached("off_the_loop:b", times=kills + 1)
        await asyncio.to_thread(host.restart)
    control.open("b")
    assert (await client.runs.join(*run))["log"] == ["a", "b"]
    assert [(each["status"], each["attempts"]) for each in await client.runs.list(run[0])] == [("success", 6)]


@pytest.mark.parametrize("way", ["sys_exit", "sys_exit!"])
async def test_sys_exit_fails_its_run_and_not_the_process(host, client, control, way):
    control.open("death")
    run = await start(client, "plain", control.plan(f"die:{way}"))
    assert (await client.runs.join(*run))["__error__"]["error"] == "SystemExit"
    assert (await client.runs.get(*run))["attempts"] == 1


async def test_nothing_keeps_the_store_of_an_attempt_that_has_ended(client):
    for _ in range(10):
        await client.runs.wait(None, "plain", input=plan("count_attempts:"))

    async def only_its_own():
        return (await client.runs.wait(None, "plain", input=plan("count_attempts:now")))["log"] == [1]

    await until(only_its_own)


@contextlib.contextmanager
def refusing(host, status):
    """A trigger in the host's database that fails every change of a run to this status."""
    head = f"CREATE TRIGGER refuse BEFORE UPDATE OF status ON runs FOR EACH ROW WHEN (NEW.status = '{status}')"
    if url := host.env.get("TOWPATH_DATABASE_URL"):
        database, drop = psycopg.connect(url, autocommit=True), "DROP FUNCTION refuse CASCADE"
        database.execute("CREATE FUNCTION refuse() RETURNS trigger AS 'BEGIN RAISE ''Not now''; END' LANGUAGE plpgsql")
        database.execute(f"{head} EXECUTE FUNCTION refuse()")
    else:
        database, drop = sqlite3.connect(host.data_dir / "towpath.db", isolation_level=None), "DROP TRIGGER refuse"
        database.execute(f"{head} BEGIN SELECT RAISE(ABORT, 'Not now'); END")
    with contextlib.closing(database):
        try:
            yield
        finally:
            database.execute(drop)


@pytest.mark.parametrize("status", ["running", "success"], ids=["claim", "finish"])
async def test_after_a_database_error_a_run_goes_on_or_fails_with_the_cause(host, client, control, status):
    with refusing(host, status):
        before = host.log.count("Not now")
        passing = await start(client, "plain", control.plan("a"))
        await until(lambda: host.log.count("Not now") > before)
    assert ((await client.runs.join(*passing))["log"], control.journal) == (["a"], ["a"])

    with refusing(host, status):
        thread, lasting = await start(client, "plain", plan("a"))
        assert "Not now" in (await client.runs.join(thread, lasting))["__error__"]["message"]
    assert (await client.runs.wait(thread, "plain", input=plan("b")))["log"][-1] == "b"


async def test_a_warning_names_the_run_that_blocks_the_loop(host, client, control):
    thread = await new_thread(client)
    run = await client.runs.create(thread, "plain", input=control.plan("gate:go", "hold_the_loop:a"))
    control.open("go")
    try:
        await until(lambda: f"Run {run['run_id']} has blocked the event loop" in host.log)
    finally:
        control.open("a")
    assert "in hold_the_loop" in host.log
    assert (await client.runs.join(thread, run["run_id"]))["log"] == ["go", "a"]


async def test_a_restart_with_the_clock_five_minutes_behind_changes_no_result(host, client, control):
    thread, first = await start(client, "delta", control.plan("a", "gate:b", "c"))
    second = (await client.runs.create(thread, "delta", input=plan("d")))["run_id"]
    nested = await start(client, "nested", control.plan("gate:b", "ask:sure"))
    idle = await new_thread(client)
    await client.runs.wait(idle, "plain", input=plan("a"))
    await control.reached("gate:b", times=2)
    delayed = await start(client, "plain", plan("late"), after_seconds=2)

    with clock_shifted(host, -300, wait=False):  # no later test waits for this server
        host.wait_until_up()
        third = (await client.runs.create(thread, "delta", input=plan("e")))["run_id"]
        await client.threads.update_state(idle, {"log": ["edited"]})
        control.open("b")
        async with asyncio.timeout(180):
            await client.runs.join(thread, third)
            await client.runs.join(*nested)
            assert (await client.runs.join(*delayed))["log"] == ["late"]
        assert await log_of(client, thread) == ["a", "b", "c", "d", "e"]
        assert await log_of(client, idle) == ["a", "edited"]
        assert (await client.runs.wait(nested[0], "nested", command={"resume": "yes"}))["log"] == ["b", "yes"]
        assert [run["run_id"] for run in await client.runs.list(thread)] == [third, second, first]
        steps = [state["metadata"]["step"] for state in await client.threads.get_history(thread, limit=100)]
        assert steps == list(range(steps[0], -2, -1))
        shown = datetime.fromisoformat((await client.threads.get_state(thread))["created_at"])
        assert time.time() - shown.timestamp() > 290


async def test_one_slot_is_freed_by_a_timeout_and_shared_between_parents(control):
    env = {"TOWPATH_RUN_TIMEOUT_SECONDS": 5, "TOWPATH_LEASE_SECONDS": 30}
    with towpath_host(PROJECT / "small.json", concurrency=1, env=env) as host:
        async with get_client(url=host.url, api_key=None) as client:

            async def child(parent, step):
                thread = await new_thread(client, metadata={"parent_thread_id": parent})
                return {"thread_id": thread, "assistant_id": "plain", "input": control.plan(step)}

            big, small = str(uuid.uuid4()), str(uuid.uuid4())
            batch = [await child(big, step) for step in ("gate:never", *["big"] * 10)] + [await child(small, "small")]
            stuck, *runs = [(run["thread_id"], run["run_id"]) for run in await client.runs.create_batch(batch)]
            await asyncio.gather(*(client.runs.join(*run) for run in (stuck, *runs)))

            assert control.journal.index("small") <= 2
            assert await status_of(client, *stuck) == "timeout"
            assert (await client.threads.get(stuck[0]))["error"]["error"] == "TimeoutError"
