"""The storage layer by itself, on a real database, with the clock passed in."""

import asyncio
import contextlib
import inspect
import threading
import uuid

import pytest
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.graph import START, StateGraph
from langgraph.store.base import GetOp, PutOp, SearchOp
from langgraph.types import Command

from tests.support import hosts
from tests.support.protocol_project.steps import Plain, delta, plain
from towpath_server import _compat
from towpath_server.backends.cluster.backend import prepare
from towpath_server.backends.cluster.postgres import Postgres, address_of
from towpath_server.backends.embedded.slots import Slots
from towpath_server.backends.embedded.sqlite import open_sqlite
from towpath_server.db.fenced import FencedDatabase
from towpath_server.errors import Superseded
from towpath_server.events.changes import Change
from towpath_server.events.transitions import Transitions
from towpath_server.execution.crash_reports import blame_in
from towpath_server.execution.resuming import at_breakpoint, graph_input, keep_finished_tasks, load_prior_progress
from towpath_server.maintenance import crons
from towpath_server.runs.crash_policy import Blame
from towpath_server.runs.lifecycle import Lifecycle, Outcome
from towpath_server.runs.request import RunOptions, new_run
from towpath_server.storage import assistants, items, runs, thread_search, threads
from towpath_server.storage.saver import Saver
from towpath_server.storage.serde import Serde

lifecycle = Lifecycle(Slots(1), max_crashes=5, result_seconds=1)


@contextlib.asynccontextmanager
async def open_postgres():
    opened = Postgres(address_of(hosts.new_cluster()["TOWPATH_DATABASE_URL"]), 4, print, print)
    await prepare(opened)
    yield opened
    await opened.close()


@pytest.fixture
async def db(tmp_path):
    async with open_postgres() if hosts.new_cluster else open_sqlite(tmp_path / "towpath.db", print) as opened:
        await opened.write(assistants.register, {"plain": None}, 0)
        yield opened


def saver_on(db, **access):
    return Saver(FencedDatabase(db, asyncio.get_running_loop(), **access), Serde())


def config_for(db, thread_id="t", **access):
    return {"configurable": {"thread_id": thread_id, _compat.CHECKPOINTER_KEY: saver_on(db, **access)}}


async def submit(db, now=0):
    assistant = await db.read(assistants.get, assistants.default_id("plain"), None)
    options = RunOptions(assistant_id="plain", on_completion="keep")
    return await db.write(
        lifecycle.submit, new_run(options, str(uuid.uuid4()), None, assistant, owner=None, ttl=None), now
    )


async def test_the_saver_passes_langgraphs_conformance_suite(db):
    @checkpointer_test(name="towpath")
    async def factory():
        yield saver_on(db)

    results = (await validate(factory)).results
    assert {name: (each.passed, each.failures) for name, each in results.items() if not each.passed} == {}
    assert len(results) >= 8


async def test_delta_history_is_what_the_plain_walk_gives(db):
    config, saver = config_for(db), saver_on(db)
    await delta.ainvoke({"todo": [str(number) for number in range(20)]}, config)
    for each in [each async for each in saver.alist(config)]:
        asked = {"config": each.config, "channels": ["log", "todo", "absent"]}
        assert await saver.aget_delta_channel_history(**asked) == await super(Saver, saver).aget_delta_channel_history(
            **asked
        )


async def test_an_attempt_that_lost_its_run_can_write_nothing(db):
    run = await submit(db)
    run_id = run["run_id"]
    assert await db.write(lifecycle.claim, run_id, "old", 1)
    assert await db.write(lifecycle.claim, run_id, "rival", 1) is None
    await db.write(lifecycle.recover, [(run_id, "old")], {}, 2)
    assert (await db.write(lifecycle.claim, run_id, "new", 3)).resumed

    stale = config_for(
        db, run["thread_id"], fence=lambda tx: lifecycle.fence(tx, run_id, "old", even_if_cancelled=True)
    )
    with pytest.raises(Superseded):
        await plain.ainvoke({"todo": ["a"]}, stale, durability="sync")
    await db.write(lifecycle.finish, run_id, "old", Outcome("success"), 4)
    assert (await db.read(runs.summary, run_id))["status"] == "running"
    assert await saver_on(db).aget_tuple(stale) is None


@pytest.mark.parametrize("by_id", [False, True])
async def test_an_answer_is_not_given_again_to_the_next_question(db, by_id):
    """The process died after the node had asked its second question, and before the run was marked as ended."""
    (asked,) = (await plain.ainvoke({"todo": ["ask_twice:"]}, config_for(db, run_id="first")))["__interrupt__"]
    answer, config = {asked.id: "yes"} if by_id else "yes", config_for(db, run_id="second")
    await plain.ainvoke(Command(resume=answer), config)

    trace = await db.write(load_prior_progress, "t", "second", Serde())
    again = await plain.ainvoke(graph_input({"command": {"resume": answer}}, trace), config)
    assert again["__interrupt__"][0].value == "second"
    assert (await plain.ainvoke(Command(resume="no"), config_for(db, run_id="third")))["log"] == [["yes", "no"]]


async def test_input_is_not_lost_to_a_crash_just_after_finished_tasks_were_kept(db):
    async def failing(state):
        while not (await graph.aget_state(config_for(db))).values["log"]:
            await asyncio.sleep(0.01)
        raise ValueError

    builder = StateGraph(Plain).add_node("fast", lambda state: {"log": ["fast"]}).add_node(failing)
    graph = builder.add_edge(START, "fast").add_edge(START, "failing").compile()
    with pytest.raises(ValueError):  # noqa: PT011
        await graph.ainvoke({"log": []}, config_for(db, run_id="first"), durability="sync")
    await keep_finished_tasks(graph, config_for(db, run_id="second"))

    state = await graph.aget_state(config_for(db))
    assert (state.values["log"], state.tasks) == (["fast"], ())
    assert graph_input({"input": "new"}, await db.write(load_prior_progress, "t", "second", Serde())) == "new"


@pytest.mark.parametrize("option", ["interrupt_before", "interrupt_after"])
async def test_a_recovered_run_knows_that_it_had_stopped_at_a_breakpoint(db, option):
    await plain.ainvoke({"todo": ["a", "b"]}, config_for(db), **{option: ["step"]})
    assert await at_breakpoint(plain, config_for(db), {option: ["step"]})
    assert not await at_breakpoint(plain, config_for(db), {option: ["elsewhere"]})


async def test_a_refreshed_item_lives_for_its_whole_ttl_again(db):
    wanted = GetOp(("a",), "k")
    await db.write(items.put, PutOp(("a",), "k", {}, ttl=1), b"{}", None, 0)
    await db.write(items.refresh, [await db.read(items.get, wanted, 50)], 50)
    assert [bool(await db.read(items.get, wanted, now)) for now in (109, 111)] == [True, False]


async def test_a_cron_that_missed_many_times_fires_once(db):
    cron = dict.fromkeys(("thread_id", "timezone", "end_time", "owner")) | {"created_at": "", "updated_at": ""}
    cron |= {"cron_id": "c", "assistant_id": assistants.default_id("plain"), "schedule": "0 * * * *", "enabled": True}
    await db.write(
        crons.save, cron | {"on_run_completed": "keep", "metadata": {}, "payload": {"assistant_id": "plain"}}, 0
    )
    a_day_later = 24.5 * 3600
    await asyncio.gather(*(db.write(crons.fire, lifecycle, "c", None, a_day_later) for _ in range(3)))
    assert len(await db.read(runs.all_live)) == 1
    assert (await db.read(crons.get, "c", None))["next_run_date"].startswith("1970-01-02T01:00")


@pytest.mark.parametrize(
    ("report", "out_of_memory_kills", "expected"),
    [
        ("", 3, {"a": Blame.OUTSIDE, "b": Blame.OUTSIDE}),
        ("", 4, {}),
        ("ended in ?\n", 3, {}),
        ("ended in attempt:b\n", 3, {"a": Blame.BYSTANDER, "b": Blame.CULPRIT}),
        ("Fatal Python error: Aborted\n", 3, {}),
    ],
)
def test_a_crash_report_clears_a_run_only_when_it_knows_better(report, out_of_memory_kills, expected):
    assert blame_in(f"attempt a 3\nattempt b 3\n{report}", out_of_memory_kills) == expected


@pytest.mark.parametrize(("blame", "deaths"), [(Blame.CULPRIT, 5), (None, 5), (Blame.OUTSIDE, 55)])
async def test_no_run_is_recovered_without_end(db, blame, deaths):
    run_id = (await submit(db))["run_id"]
    for token in map(str, range(deaths)):
        assert await db.write(lifecycle.claim, run_id, token, 1)
        await db.write(lifecycle.recover, [(run_id, token)], {token: blame} if blame else {}, 2)
    assert b"RunCrashed" in (await db.read(runs.summary, run_id))["error"]


async def test_a_failing_write_does_not_undo_those_committed_with_it(db):
    def insert(tx, name):
        threads.insert(tx, name, {}, None, 0)
        if name == "bad":
            raise ValueError(name)

    results = await asyncio.gather(*(db.write(insert, name) for name in ("a", "bad", "b")), return_exceptions=True)
    assert [type(each) for each in results] == [type(None), ValueError, type(None)]
    assert [bool(await db.read(threads.find, name)) for name in ("a", "bad", "b")] == [True, False, True]


@pytest.mark.embedded
async def test_deleting_a_thread_leaves_no_row_and_its_space_is_used_again(db):
    async def fill_and_delete():
        thread_id = (await submit(db))["thread_id"]
        await delta.ainvoke({"todo": ["x" * 50_000] * 8}, config_for(db, thread_id))
        await db.write(lambda tx: lifecycle.delete_thread(tx, threads.find(tx, thread_id)))
        return await db.read(lambda tx: tx.one("PRAGMA page_count")[0])

    assert await fill_and_delete() == await fill_and_delete() == await fill_and_delete()
    tables = await db.read(lambda tx: [row[0] for row in tx.all("SELECT name FROM sqlite_master WHERE type = 'table'")])
    used = {name for name in tables if await db.read(lambda tx, name: tx.one(f"SELECT 1 FROM {name}"), name)}
    assert used == {"migrations", "assistants", "assistant_versions"}


@pytest.mark.embedded
async def test_searches_do_the_same_work_in_a_store_ten_times_the_size(db):
    """Work is counted in SQLite's own instructions."""

    def grow(tx, first, last):
        for number in range(first, last):
            threads.insert(tx, f"t{number}", {"owner": "ann", "kind": "job", "parent": number // 5}, None, number)
        rows = [(f"jobs.{number // 5}.", str(number)) for number in range(first, last)]
        tx.many("INSERT INTO items VALUES (?, ?, '', '', NULL, NULL, '{}')", rows)

    def work(tx):
        steps = []
        tx._connection.set_progress_handler(lambda: steps.append(1), 10)
        owner = {"owner": "ann"}
        sizes = [
            len(thread_search.search(tx, thread_search.Query(owner, {"kind": "job"}), 10, 0)),
            len(thread_search.search(tx, thread_search.Query(owner, {"kind": "job", "parent": 7}), 10, 0)),
            len(thread_search.search(tx, thread_search.Query(owner, ids=["t1", "t2"]), 10, 0)),
            len(items.search(tx, SearchOp(("jobs", "7")), 0)),
            bool(items.get(tx, GetOp(("jobs", "7"), "35"), 0)),
            len(runs.live_on(tx, "t1")),
        ]
        tx._connection.set_progress_handler(None, 0)
        assert sizes == [10, 5, 2, 5, True, 0]
        return len(steps)

    await db.write(grow, 0, 2_500)
    small = await db.read_small(work)
    await db.write(grow, 2_500, 25_000)
    assert await db.read_small(work) < 1.1 * small


async def test_a_reader_who_falls_behind_the_transitions_is_told():
    feed = Transitions(kept=2)
    cursor = (await feed.poll(None, 0, None))["cursor"]
    for name in "abc":
        feed.record(Change("run", "t", name, "pending"))
    page = await feed.poll(cursor, 0, None)
    assert (page["gap"], [item["run_id"] for item in page["items"]]) == (True, ["b", "c"])
    assert not (await feed.poll(page["cursor"], 0, None))["gap"]


@pytest.mark.embedded
async def test_a_long_write_leaves_the_loop_and_takes_effect_once(db):
    def count_far(tx):
        tx.run("UPDATE assistants SET version = version + 1")
        tx.one("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1e6) SELECT max(i) FROM n")
        tx.after(lambda: committed.append(True))
        return threading.current_thread()

    committed = []
    assert await db.write(count_far) is not threading.current_thread()
    assert ((await db.read_small(lambda tx: tx.one("SELECT version FROM assistants")))["version"], committed) == (
        2,
        [True],
    )


@pytest.mark.embedded
async def test_small_writes_alone_do_not_let_the_log_grow_without_end(db, tmp_path):
    for _ in range(2000):
        await db.write(lambda tx: tx.run("UPDATE assistants SET config = randomblob(100000)"))
    assert (tmp_path / "towpath.db-wal").stat().st_size < 100 * 2**20


def test_the_private_names_that_are_replaced_still_exist():
    """The others are imported, so any test fails when they move."""
    assert {"get_asgi_transport", "_registered_transports"} <= set(_compat.sdk_client.get_client.__code__.co_names)
    assert "__LANGGRAPH_DEFER_LOOPBACK_TRANSPORT" in _compat.sdk_client.get_client.__code__.co_consts
    assert "uuid6(clock_seq=step)" in inspect.getsource(_compat._checkpoint.create_checkpoint)
    assert isinstance(_compat._serde.STRICT_MSGPACK_ENABLED, bool)
