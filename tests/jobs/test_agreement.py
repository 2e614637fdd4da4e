"""A job's result stands only if its supervisor knew how every task ended."""

import sqlite3
import threading
import time
from contextlib import closing

import pytest

from tests.support.jobs import eventually
from tests.support.model import say, start, use
from tests.support.scripts import until_told
from towpath_api.host import thread_metadata


def database_of(ours):
    return closing(sqlite3.connect(ours.host.data_dir / "towpath.db", timeout=60, isolation_level=None))


@pytest.mark.embedded
def test_a_step_whose_writes_are_stored_without_its_checkpoint_is_not_lost(ours, model):
    gate, armed = ours.step(), threading.Event()
    supervisor = model.script(
        lambda call: armed.wait(60) and start("stub", f"wait {gate}\nsay found"),
        until_told(1, lambda call: say("It is found.")),
    )
    job = ours.submit(supervisor.marker, limits={"task_retries": 0})
    with database_of(ours) as database:
        launched = f"SELECT 1 FROM checkpoint_writes WHERE thread_id = '{job['id']}' AND channel = 'async_tasks'"
        database.execute(
            f"CREATE TRIGGER lose BEFORE INSERT ON checkpoints WHEN NEW.thread_id = '{job['id']}' "
            f"AND EXISTS ({launched}) BEGIN SELECT RAISE(ABORT, 'lost'); END"
        )
        armed.set()
        ours.finished(job, "failed")
        database.execute("DROP TRIGGER lose")
    state = ours.sdk.threads.get_state(job["id"])
    assert (state["next"], [task["name"] for task in state["tasks"]]) == ([], ["tools"])

    ours.post(job, "/retry")
    ours.parked(job)
    gate.open()
    done = ours.finished(job)
    assert done["result"]["text"] == "It is found."
    assert ours.sdk.threads.get_state(job["id"])["values"]["async_tasks"].keys() == {done["tasks"][0]["id"]}
    assert len(ours.runs(job)) == 3


def retry_without_storing_the_job(ours, job):
    with database_of(ours) as database:
        database.execute(
            f"CREATE TRIGGER lose BEFORE INSERT ON items WHEN NEW.name = 'head' AND NEW.prefix LIKE '%{job['id']}%' "
            "BEGIN SELECT RAISE(ABORT, 'lost'); END"
        )
        answer = ours.post(job, "/retry")
        database.execute("DROP TRIGGER lose")
    assert answer.is_server_error


@pytest.mark.embedded
def test_a_partial_job_goes_on_when_its_retry_was_stored_for_its_tasks_only(ours, model):
    worker = model.script(say("TASK PARTIAL: one of two."), say("Two of two."))
    job = ours.finished(ours.plan(worker.marker, worker="researcher"))
    assert job["outcome"] == "partial"
    retry_without_storing_the_job(ours, job)
    eventually(lambda: ours.get(job)["outcome"] == "complete", 60)
    assert (ours.get(job)["result"]["text"], len(worker.calls)) == ("Two of two.", 2)


@pytest.mark.embedded
def test_a_cancelled_job_stays_so_when_its_retry_was_stored_for_its_tasks_only(ours):
    job = ours.plan(f"wait {(gate := ours.step())}\nsay found")
    gate.begun()
    ours.post(job, "/cancel").raise_for_status()
    retry_without_storing_the_job(ours, job)
    eventually(lambda: ours.sdk.threads.get(job["id"])["metadata"][thread_metadata.STATUS] == "cancelled", 60)
    assert [task["status"] for task in ours.finished(job, "cancelled")["tasks"]] == ["cancelled"]
    gate.open()
    ours.post(job, "/retry").raise_for_status()
    assert ours.finished(job)["result"]["text"] == "found"


def test_a_retry_stands_however_soon_it_follows_the_submission_and_the_cancel(ours):
    def submit_cancel_retry(pause):
        job = ours.plan(f"wait {(gate := ours.step())}\nsay late")
        time.sleep(pause)
        assert ours.post(job, "/cancel").status_code == 200
        time.sleep(pause / 3)
        assert ours.post(job, "/retry").status_code == 200
        gate.open()
        return job

    for job in [submit_cancel_retry(milliseconds / 1000) for milliseconds in range(0, 80, 8)]:
        assert ours.finished(job)["result"]["text"] == "late"


def test_an_update_that_a_cancel_overtook_reaches_its_task_after_the_retry(ours, model):
    first, other = ours.step(), ours.step()

    def update(call):
        return use("update_async_task", task_id=ours.get(jobs[0])["tasks"][0]["id"], message="say two")

    jobs = []
    supervisor = model.script(
        start("stub", f"wait {first}\nsay one", f"wait {other}"),
        say("Waiting."),
        update,
        lambda call: say("Done." if "one\ntwo" in call.text else "Waiting."),
    )
    jobs.append(job := ours.submit(supervisor.marker, limits={"max_parallel": 1}))
    ours.parked(job)
    first.open()
    ours.until(job, lambda now: len(supervisor.calls) > 3 and now["tasks"][0]["status"] == "queued")
    ours.post(job, "/cancel")
    ours.post(job, "/retry")
    other.open()
    assert ours.finished(job)["tasks"][0]["result"] == "one\ntwo"
