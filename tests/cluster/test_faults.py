"""Two API replicas and two runners, with a Postgres and a Redis that may be harmed."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import psutil
import psycopg
import pytest

from tests.support.clocks import clock_shifted
from tests.support.cluster import cluster as open_cluster
from tests.support.cluster import paused
from tests.support.jobs import PROJECT, Platform, eventually
from tests.support.maps import Labeller, csv_rows, label_of
from tests.support.model import scripted_model
from tests.support.sandbox import HeldTask
from tests.support.services import services

pytestmark = pytest.mark.services
LEASE = 6


@pytest.fixture(scope="module")
def standing(tmp_path_factory):
    env = {"JOURNAL": tmp_path_factory.mktemp("journal"), "TOWPATH_LEASE_SECONDS": LEASE}
    env |= {"TOWPATH_DATABASE_CONNECTIONS": 5, "TOWPATH_HEARTBEAT_SECONDS": 0.5}
    with scripted_model() as model, services() as both, open_cluster(both, PROJECT, model.env | env) as made:
        made.model = model
        yield made


@pytest.fixture
def cluster(standing):
    standing.mend()
    return standing


@pytest.fixture
def one(cluster):
    return Platform(cluster.apis[0], cluster.env["JOURNAL"])


@pytest.fixture
def other(cluster):
    return Platform(cluster.apis[1], cluster.env["JOURNAL"])


@pytest.fixture
def background():
    with ThreadPoolExecutor(8) as pool:
        yield pool.submit


def start(jobs, *lines):
    """A bare run of the stub, with its events kept."""
    given, thread = {"messages": [("user", "\n".join(lines))]}, jobs.sdk.threads.create()["thread_id"]
    run = jobs.sdk.runs.create(thread, "stub", input=given, stream_mode="updates", stream_resumable=True)
    return thread, run["run_id"]


def steps_in(parts):
    return [part.data["act"]["step"] for part in parts if part.event == "updates" and "act" in part.data]


def wait_for_whole_streams(one, other):
    """After an outage of Redis, each process finds its way back in its own time."""
    eventually(
        lambda: "gap" not in [p.event for p in other.sdk.runs.join_stream(*start(one, "say x"), last_event_id="-1")]
    )


def wait_until_ready(*replicas):
    eventually(lambda: all(each.http.get("/ready").is_success for each in replicas))


def test_another_runner_takes_a_workspace_over_as_its_last_finished_command_left_it(cluster, one):
    task = HeldTask(cluster.model)
    job = one.plan(task.script.marker, worker="coder")
    command = task.waiting()
    above = {process.pid for process in command.parents()}
    [first] = [runner for runner in cluster.runners if runner.pid in above]
    first.kill()
    eventually(lambda: not command.is_running())
    task.waiting().kill()
    assert one.finished(job)["result"]["text"] == "one two"


def test_a_job_is_submitted_on_one_replica_and_watched_answered_and_cancelled_on_the_other(one, other):
    job = one.plan("ask Which colour?", f"flaky {(flaky := one.step())} 1")
    assert other.answer(job, other.asking(job)[0], "green").is_success
    with other.http.stream("GET", other.path(job, "/events")) as events:
        assert "answer: green" in [line for line in events.iter_lines() if line.startswith("data:")][-1]
    assert flaky.times == 2
    assert [len(one.runs(task)) for task in one.finished(job)["tasks"]] == [2, 2]

    job = one.plan(f"wait {(step := one.step())}")
    step.begun()
    assert other.post(job, "/cancel").is_success
    one.quiet(job, *one.finished(job, "cancelled")["tasks"])


def test_one_key_makes_one_job_and_one_answer_wins_across_replicas(one, other, background):
    spec = {"prompt": "Once.", "tasks": [{"worker": "stub", "description": "ask Sure?"}], "synthesize": False}
    replicas, key = (one, other, one, other, one), {"Idempotency-Key": str(one.step())}
    submits = [background(each.http.post, "/v1/jobs", json=spec, headers=key) for each in replicas]
    (job,) = {each.result().raise_for_status().json()["id"] for each in submits}
    (request,) = one.asking(job)
    answers = [background(each.answer, job, request, "yes") for each in replicas]
    assert [each.result().status_code for each in answers].count(409) == 4
    assert other.finished(job)["result"]["text"] == "answer: yes"


def test_crons_and_schedules_fire_once_for_each_time(one, other):
    thread, tag = one.sdk.threads.create()["thread_id"], str(one.step())
    cron = one.sdk.crons.create_for_thread(
        thread, "stub", schedule="* * * * * *", input={"messages": [("user", "say tick")]}
    )
    job = {"prompt": tag, "tasks": [{"worker": "stub", "description": "say tick"}], "synthesize": False}
    began = time.time()
    made = one.http.post("/v1/schedules", json={"cron": "* * * * * *", "overlap": "allow", "job": job})
    schedule = made.raise_for_status().json()

    def fired():
        return other.http.get("/v1/jobs", params={"q": tag}).json()["items"], other.sdk.runs.list(thread, limit=100)

    eventually(lambda: min(map(len, fired())) >= 3)
    other.http.delete(f"/v1/schedules/{schedule['id']}").raise_for_status()
    other.sdk.crons.delete(cron["cron_id"])
    jobs, runs = fired()
    assert len(jobs) <= int(time.time()) - int(began)
    assert len({run["created_at"][:19] for run in runs}) == len(runs)


def test_fifty_open_streams_hold_none_of_five_connections(one):
    thread, run = start(one, f"wait {(step := one.step())}")
    with contextlib.ExitStack() as streams:
        for _ in range(50):
            streams.enter_context(one.http.stream("GET", f"/threads/{thread}/runs/{run}/stream")).raise_for_status()
        assert one.finished(one.plan("say meanwhile"))["result"]["text"] == "meanwhile"
    step.open()


def test_a_tool_that_is_slow_or_blocks_for_three_leases_runs_once(one):
    slow, blocking = one.step(), one.step()
    runs = [start(one, f"wait {slow}")]
    slow.begun()
    runs.append(start(one, f"block {blocking}"))
    blocking.begun()
    beside = [one.step() for _ in range(4)]
    runs += [start(one, f"log {step}") for step in beside]
    time.sleep(3 * LEASE)
    slow.open()
    blocking.open()
    for run in runs:
        one.sdk.runs.join(*run)
    assert [(run["status"], run["attempts"]) for run in (one.sdk.runs.get(*r) for r in runs)] == [("success", 1)] * 6
    assert [step.times for step in (slow, blocking, *beside)] == [1] * 6


def test_a_dead_runners_run_goes_on_elsewhere_from_its_checkpoint(cluster, one):
    done, cut = one.step(), one.step()
    job = one.plan(f"log {done}\nwait {cut}\nsay through")
    cut.begun()
    cluster.runner_of(cut.pids[0]).kill()
    cut.begun(2)
    cut.open()
    job = one.finished(job)
    assert (job["result"]["text"], done.times, len(set(cut.pids))) == ("through", 1, 2)
    assert [run["attempts"] for run in one.runs(job["tasks"][0])] == [2]


def test_a_map_repeats_only_the_calls_that_a_dead_runner_had_in_flight(cluster, one, other):
    """The runners race for the batches, so its share differs from run to run."""
    go = threading.Event()
    labeller = Labeller(cluster.model, {n: (lambda _: go.wait(180) and None) for n in range(1, 29, 2)})
    try:
        job = labeller.submit(one, range(28), limits={"max_parallel": 7})
        one.until(job, lambda now: (now["rows"] or {}).get("done") == 7 and len(labeller.asked) == 14)
        cluster.runners[0].kill()
    finally:
        go.set()
    done = other.finished(job)
    assert [row["label"] for row in csv_rows(other, job)] == list(map(label_of, range(28)))
    taken_over = sum(other.runs(batch)[-1]["attempts"] > 1 for batch in done["tasks"])
    assert labeller.asked.total() == 28 + taken_over


def test_a_paused_runner_that_wakes_can_neither_write_nor_send_events(cluster, one, other):
    first, second = one.step(), one.step()
    run = start(one, f"wait {first}", f"wait {second}", "say end")
    first.begun()
    with paused(sleeper := cluster.runner_of(first.pids[0])):
        first.begun(2)
        first.open()
        second.begun()
    eventually(lambda: f"Run {run[1]} has moved on" in sleeper.log)
    second.open()
    parts = list(other.sdk.runs.join_stream(*run, last_event_id="-1"))
    assert [part.event for part in parts[:3]] == ["metadata", "gap", "metadata"]
    assert steps_in(parts) == [1, 2, 3]
    assert second.times == 1
    history = one.sdk.threads.get_history(run[0], limit=100)
    assert [state["metadata"]["step"] for state in history] == [4, 3, 2, 1, 0, -1]


def test_a_process_that_stops_inside_a_transaction_loses_its_locks(cluster, one):
    thread = one.sdk.threads.create()["thread_id"]
    with contextlib.closing(psycopg.connect(cluster.env["TOWPATH_DATABASE_URL"], application_name="towpath")) as stuck:
        stuck.execute("SELECT 1 FROM threads WHERE thread_id = %s FOR UPDATE", [thread])
        assert one.sdk.threads.update(thread, metadata={"free": True})["metadata"]["free"]
        with pytest.raises(psycopg.OperationalError):
            stuck.commit()


def test_jobs_go_on_and_processes_start_without_redis_and_streams_own_up_to_the_gap(cluster, one, other, background):
    before, during, after = one.step(), one.step(), one.step()
    run = start(one, f"wait {before}", f"wait {during}", f"wait {after}")
    parts = other.sdk.runs.join_stream(*run, last_event_id="-1")
    before.open()
    assert steps_in([next(parts), next(parts)]) == [1]
    rest = background(list, parts)
    with cluster.redis.down():
        late = other.sdk.threads.join_stream(other.sdk.threads.create()["thread_id"])
        assert next(late).event == "gap"
        again = background(next, late)
        during.open()
        after.begun()
        one.host.restart()
        assert other.finished(one.plan("say a", "say b"))["result"]["text"] == "a\n\nb"
        job = one.plan(f"wait {(endless := one.step())}")
        endless.begun()
        other.post(job, "/cancel")
        one.quiet(job, *one.finished(job, "cancelled")["tasks"])
    wait_for_whole_streams(one, other)
    assert again.result(60).event == "gap"
    late.close()
    after.open()
    assert "gap" in [part.event for part in rest.result()]
    assert steps_in(rest.result()) == [3]


def test_without_redis_a_wake_does_not_wait_for_a_long_sweep(cluster, one):
    """The sweep is made long by live entries with no job, which it removes one by one."""
    with cluster.redis.down(), psycopg.connect(cluster.env["TOWPATH_DATABASE_URL"], autocommit=True) as database:

        def left():
            return database.execute("SELECT count(*) FROM items WHERE name LIKE 'none-%'").fetchone()[0]

        job = one.parked(one.plan(f"wait {(step := one.step())}"))
        database.execute(
            "INSERT INTO items SELECT prefix, 'none-' || n, created_at, updated_at, NULL, NULL, body "
            "FROM items, generate_series(1, 5000) AS n WHERE name = %s AND prefix LIKE '%%live%%'",
            [job["id"]],
        )
        try:
            eventually(lambda: 0 < left() < 4950)
            step.open()
            one.finished(job)
            assert left() > 0
        finally:
            database.execute("DELETE FROM items WHERE name LIKE 'none-%'")


def test_a_stream_whose_runner_cannot_write_to_redis_ends_with_a_gap(cluster, one, other):
    wait_for_whole_streams(one, other)
    run = start(one, "say a", f"wait {(step := one.step())}")
    live = other.sdk.runs.join_stream(*run, last_event_id="-1")
    assert steps_in([next(live), next(live)]) == [1]
    with cluster.redis.connect() as redis:
        redis.execute_command("ACL", "SETUSER", "default", "-evalsha")
        try:
            step.open()
            assert [part.event for part in live] == ["gap"]
        finally:
            redis.execute_command("ACL", "SETUSER", "default", "+evalsha")


def test_a_database_that_does_not_answer_is_not_ready(cluster, one):
    with psycopg.connect(cluster.env["TOWPATH_DATABASE_URL"]) as holder:
        holder.execute("LOCK TABLE migrations")
        assert [one.http.get(path).status_code for path in ("/ready", "/ok")] == [503, 200]
    wait_until_ready(one)


def test_a_wiped_redis_costs_a_stream_its_past_and_nothing_else(cluster, one, other):
    wait_for_whole_streams(one, other)
    run = start(one, "say a", f"wait {(step := one.step())}")
    live = other.sdk.runs.join_stream(*run, last_event_id="-1")
    assert steps_in([next(live), next(live)]) == [1]
    cluster.redis.wipe()
    step.open()
    for parts in (list(live), list(one.sdk.runs.join_stream(*run, last_event_id="-1"))):
        assert (parts[0].event, steps_in(parts)) == ("gap", [2])


@pytest.mark.parametrize("outage", ["dropped", "down"])
def test_work_waits_for_postgres_and_no_step_runs_twice(cluster, one, other, outage):
    ending, lasting = one.step(), one.step()
    job = one.plan(f"wait {ending}\nsay a", f"wait {lasting}\nsay b")
    ending.begun()
    lasting.begun()
    if outage == "dropped":
        cluster.postgres.drop_connections()
        ending.open()
    else:
        with cluster.postgres.down():
            ending.open()
            refused = [one.http.get("/ready"), one.http.post("/threads", json={}), other.http.get("/v1/jobs")]
            refused.append(one.http.post("/v1/jobs", json={"prompt": "Now?"}))
            assert [(each.status_code, "retry-after" in each.headers) for each in refused] == [(503, True)] * 4
            assert one.http.get("/ok").status_code == 200
            time.sleep(1.5 * LEASE)
        wait_until_ready(one, other)
    other.until(job, lambda now: now["progress"]["done"] == 1)
    lasting.open()
    assert one.finished(job)["result"]["text"] == "a\n\nb"
    assert (ending.times, lasting.times) == (1, 1)


def test_a_frozen_postgres_gives_503_and_work_goes_on_when_it_thaws(cluster, one, other):
    job = one.parked(one.plan(f"wait {(step := one.step())}\nsay through"))
    step.begun()
    postgres = psutil.Process(cluster.postgres.process.pid)
    with contextlib.ExitStack() as frozen:
        frozen.enter_context(paused(postgres))
        for process in postgres.children():
            with contextlib.suppress(ProcessLookupError):
                frozen.enter_context(paused(process))
        step.open()
        refused = [one.http.post("/threads/search", json={}), other.http.get("/v1/jobs")]
        assert [(each.status_code, "retry-after" in each.headers) for each in refused] == [(503, True)] * 2
    wait_until_ready(one, other)
    assert (one.finished(job)["result"]["text"], step.times) == ("through", 1)


def test_a_rolling_restart_loses_and_doubles_nothing_and_charges_no_attempt(cluster, one, other):
    steps = [(one.step(), one.step()) for _ in range(8)]
    jobs = []
    for host, pairs in zip(cluster.apis + cluster.runners, zip(steps[::2], steps[1::2], strict=True), strict=True):
        jobs.append(other.plan(*(f"log {done}\nwait {held}" for done, held in pairs)))
        for _, held in pairs:
            held.begun()
        assert host.terminate() == 0
        host.start()
    for _, held in steps:
        held.open()
    tasks = [task for job in jobs for task in one.finished(job)["tasks"]]
    assert [[run["attempts"] for run in one.runs(task)] for task in tasks] == [[1]] * 8
    assert [done.times for done, _ in steps] == [1] * 8


def test_processes_whose_clocks_are_five_minutes_apart_agree_on_order_and_time(cluster, one, other):
    ahead, behind = cluster.runners
    with contextlib.ExitStack() as clocks:
        for host, seconds in ((ahead, 300), (behind, -300), (other.host, -300)):
            clocks.enter_context(clock_shifted(host, seconds, wait=False))
        cluster.mend()
        done, cut = one.step(), one.step()
        with paused(behind):
            thread, first = start(one, f"log {done}", f"wait {cut}", "say first")
            eventually(lambda: cut.times)
        ahead.kill()
        say = {"input": {"messages": [("user", "say more")]}}
        later = [each.sdk.runs.create(thread, "stub", **say)["run_id"] for each in (other, one, other)]
        cut.begun(2)
        cut.open()
        result = one.sdk.runs.join(thread, later[-1])
        assert (cut.pids, done.times) == ([ahead.pid, behind.pid], 1)
        assert one.sdk.threads.get_state(thread)["values"] == result
        assert [message["content"] for message in result["messages"]].count("say more") == 3
        runs = one.sdk.runs.list(thread)[::-1]
        assert [(run["run_id"], run["status"]) for run in runs] == [(each, "success") for each in (first, *later)]
        times = [datetime.fromisoformat(run[name]).timestamp() for run in runs for name in ("created_at", "updated_at")]
        assert all(abs(each - time.time()) < 120 for each in times)
        other.sdk.store.put_item([thread], "note", {}, ttl=3)
        assert one.sdk.store.get_item([thread], "note")
