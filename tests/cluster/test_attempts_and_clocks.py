"""Jobs on two API replicas and a single runner, which gets its own runs back and keeps time of its own."""

import contextlib
import time
from datetime import datetime

import pytest

from tests.support.clocks import clock_shifted
from tests.support.cluster import cluster as open_cluster
from tests.support.cluster import paused
from tests.support.jobs import PROJECT, Platform, eventually
from tests.support.model import say, use
from tests.support.services import shared_services

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def cluster(model, tmp_path_factory):
    env = model.env | {"JOURNAL": tmp_path_factory.mktemp("journal")}
    with open_cluster(shared_services(), PROJECT, env, runners=1) as made:
        yield made


@pytest.fixture
def replicas(cluster):
    cluster.mend()
    return [Platform(api, cluster.env["JOURNAL"]) for api in cluster.apis]


def test_a_runner_that_was_paused_past_its_lease_goes_on_with_its_own_run(cluster, replicas, model):
    jobs, held = replicas[0], replicas[0].step()
    worker = model.script(use("hold", name=str(held)), say("Went on."))
    job = jobs.plan(worker.marker, worker="researcher", limits={"task_retries": 0})
    held.begun()
    [task] = jobs.parked(job)["tasks"]
    with paused(cluster.runners[0]):
        eventually(lambda: jobs.runs(task)[0]["status"] == "pending")
    held.begun(2)
    held.open()
    assert jobs.finished(job)["result"]["text"] == "Went on."
    assert [run["attempts"] for run in jobs.runs(task)] == [2]


def test_replicas_and_a_runner_five_minutes_apart_keep_the_same_deadlines_and_pauses(cluster, replicas):
    ahead, behind = replicas
    limits = {"max_seconds": 200, "task_seconds": 200}
    with contextlib.ExitStack() as clocks:
        for host, seconds in ((ahead.host, 300), (behind.host, -300), (cluster.runners[0], 300)):
            clocks.enter_context(clock_shifted(host, seconds, wait=False))
        cluster.mend()
        for first, second in (replicas, replicas[::-1]):
            job = first.plan(f"progress 1\nflaky {first.step()} 1\nask Which?", limits=limits)
            [request] = second.asking(job)
            second.answer(job, request, "this").raise_for_status()
            done = first.finished(job)
            [task] = done["tasks"]
            times = [
                done["created_at"],
                done["finished_at"],
                task["last_seen_at"],
                *(e["at"] for e in task["timeline"]),
            ]
            assert done["result"]["text"] == "answer: this"
            assert all(abs(datetime.fromisoformat(each).timestamp() - time.time()) < 150 for each in times)

            late = first.plan(f"wait {first.step()}", limits={"max_seconds": 2})
            assert second.finished(late, "failed")["error"]["code"] == "deadline_exceeded"
