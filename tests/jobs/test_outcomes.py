"""Every way that a task can end reaches the supervisor and the user, once, with its real cause."""

from datetime import datetime
from itertools import pairwise

import pytest

from tests.support.jobs import eventually
from tests.support.model import refuse, say, start, use
from tests.support.scripts import until_told
from towpath_api.state.task import SETTLE_SECONDS

NO_RETRY = {"task_retries": 0}


def test_every_outcome_arrives_with_its_cause(jobs, model):
    cancelled, deleted, fine = jobs.step(), jobs.step(), jobs.step()
    raising = model.script(use("explode", why="disk on fire"))
    tally = model.script(lambda call: say('{"count": 3}') if "response_format" in call.body else use("Tally", count=3))
    inner = model.script(start("stub", "say inner result"), until_told(1, lambda call: say("nested is done")))
    tasks = [
        ("stub", f"wait {cancelled}", "cancelled", "cancelled at the host"),
        ("stub", f"wait {deleted}", "failed", "deleted"),
        ("stub", f"wait {fine}\nsay untouched", "succeeded", "untouched"),
        ("stub", "fail no such ledger", "failed", "no such ledger"),
        ("stub", "loop", "failed", "step limit"),
        ("researcher", raising.marker, "failed", "disk on fire"),
        ("stock", raising.marker, "failed", "OSError"),
        ("tally", tally.marker, "succeeded", '{"count": 3}'),
        ("nested", inner.marker, "succeeded", "nested is done"),
        ("unlisted", "anything", "failed", "unlisted"),
    ]
    first, *others = (start(worker, description) for worker, description, *_ in tasks)
    supervisor = model.script(sum(others, first), until_told(len(tasks), lambda call: say("Heard them all.")))
    job = jobs.submit(supervisor.marker, limits=NO_RETRY)

    cancelled.begun()
    deleted.begun()
    started = jobs.get(job)["tasks"]
    jobs.sdk.runs.cancel(started[0]["id"], jobs.runs(started[0])[0]["run_id"])
    jobs.sdk.threads.delete(started[1]["id"])
    jobs.until(job, lambda now: now["progress"]["done"] == len(tasks))  # all but one, and the nested task
    fine.open()
    deleted.open()

    done, told = jobs.finished(job), supervisor.calls[-1].text
    for task, (_, _, status, cause) in zip(done["tasks"], tasks, strict=False):
        assert task["status"] == status, task
        assert cause in (task["error"] or task["result"]), task
        assert told.count(f'<task id="{task["id"]}"') == 1
        assert cause in told.split(f'<task id="{task["id"]}"')[1].split("</task>")[0]
    assert done["tasks"][-1]["parent_id"] == done["tasks"][8]["id"]


def test_a_task_that_runs_too_long_is_stopped(jobs):
    job = jobs.plan(f"wait {jobs.step()}", limits={"task_seconds": 1.5})
    done = jobs.finished(job, "failed")
    assert done["error"]["code"] == "task_failed"
    assert "task_seconds" in done["error"]["message"]
    jobs.quiet(done["tasks"][0])


def test_outcomes_that_land_together_cost_one_model_call(ours, model):
    gate = ours.step()
    supervisor = model.script(start("stub", *[f"wait {gate}"] * 5), until_told(5, lambda call: say("Done.")))
    job = ours.submit(supervisor.marker)
    gate.begun(5)
    ours.parked(job)
    gate.open()
    ends = sorted(datetime.fromisoformat(task["timeline"][-1]["at"]) for task in ours.finished(job)["tasks"])
    held_apart = any((later - earlier).total_seconds() >= SETTLE_SECONDS for earlier, later in pairwise(ends))
    assert len(supervisor.calls) == 3 or held_apart  # as they are when the server stalls between two of them


def test_a_task_that_ends_unobserved_is_listed_under_its_real_status(ours, model):
    def list_once_it_has_ended(call):
        ours.until(job, lambda now: now["progress"]["done"] == 1)
        return use("list_async_tasks", status_filter="success") + use("list_async_tasks", status_filter="running")

    gate = ours.step()
    supervisor = model.script(start("stub", f"wait {gate}"), list_once_it_has_ended, say("Done."))
    job = ours.submit(supervisor.marker)
    eventually(lambda: len(supervisor.calls) == 2)
    gate.open()
    ours.finished(job)
    assert [result[:9] for result in supervisor.calls[2].tool_results[1:]] == ["1 tracked", "0 tracked"]


def test_a_stream_that_closes_leaves_a_silent_task_running(ours, model):
    gate = ours.step()
    supervisor = model.script(start("stub", f"wait {gate}"), until_told(1, lambda call: say("Done.")))
    job = ours.submit(supervisor.marker)
    gate.begun()
    [task] = ours.parked(job)["tasks"]
    with ours.http.stream("GET", f"/threads/{task['id']}/runs/{ours.runs(task)[0]['run_id']}/stream") as stream:
        assert stream.status_code == 200
    ours.until(job, lambda now: now["tasks"][0]["status"] == "running")
    gate.open()
    assert ours.finished(job)["tasks"][0]["status"] == "succeeded"
    assert supervisor.calls[-1].text.count("<task id=") == 1


def test_the_supervisor_updates_and_cancels_tasks(jobs, model):
    stuck = jobs.step()

    def redirect(call):
        if "<task id=" not in call.text:
            return say("Waiting.")
        if "Updated async" in call.text:
            return say("Done.") if call.text.count("<task id=") == 2 else say("Waiting.")
        quick, slow = (task["id"] for task in jobs.get(job)["tasks"])
        return use("update_async_task", task_id=quick, message="say again") + use("cancel_async_task", task_id=slow)

    supervisor = model.script(start("stub", "say once", f"wait {stuck}"), redirect)
    job = jobs.submit(supervisor.marker)
    quick, slow = jobs.finished(job)["tasks"]
    assert (quick["result"], slow["status"]) == ("once\nagain", "cancelled")
    jobs.quiet(slow)


def test_a_failed_task_goes_on_from_its_checkpoint(jobs):
    before, flaky = jobs.step(), jobs.step()
    [task] = jobs.finished(jobs.plan(f"log {before}\nflaky {flaky} 1\nsay made it"))["tasks"]
    assert (task["result"], task["attempts"], before.times, flaky.times) == ("made it", 2, 1, 2)
    assert "retry" in [event["kind"] for event in task["timeline"]]


@pytest.mark.embedded
def test_retries_run_out(ours):
    flaky = ours.step()
    done = ours.finished(ours.plan(f"flaky {flaky} 9", "say fine", limits={"task_retries": 1}), "failed")
    assert (done["error"]["code"], flaky.times) == ("task_failed", 2)
    assert "flaked 2" in done["error"]["message"]
    assert done["tasks"][1]["result"] == "fine"


def test_a_rate_limit_is_waited_out_and_costs_no_retry(ours, model):
    # A run tries three times.
    worker = model.script(
        *[refuse(429, "Slow down.", retry_after="0.01")] * 2, refuse(429, "Slow.", retry_after=2), say("ok")
    )
    [task] = ours.finished(ours.plan(worker.marker, worker="researcher", limits=NO_RETRY))["tasks"]
    assert task["result"] == "ok"
    assert worker.calls[3].at - worker.calls[2].at >= 2


@pytest.mark.embedded
def test_a_bad_key_fails_the_job_at_once(jobs, model):
    supervisor = model.script(refuse(401, "Incorrect API key provided."))
    error = jobs.finished(jobs.submit(supervisor.marker), "failed")["error"]
    assert error["code"] == "model_error"
    assert "Incorrect API key" in error["message"]
    assert len(supervisor.calls) == 1


@pytest.mark.embedded
def test_a_model_that_always_raises_fails_the_job_with_the_cause(ours, model):
    supervisor = model.script(refuse(501, "The GPUs have melted."))
    error = ours.finished(ours.submit(supervisor.marker, limits={"task_retries": 1}), "failed")["error"]
    assert error["code"] == "model_error"
    assert "GPUs have melted" in error["message"]


@pytest.mark.parametrize("who", ["supervisor", "worker"])
@pytest.mark.embedded
def test_an_empty_reply_is_never_a_success(ours, model, who):
    script = model.script(say(" "))
    job = ours.submit(script.marker) if who == "supervisor" else ours.plan(script.marker, worker="researcher")
    done = ours.finished(job, "failed")
    assert "empty reply" in done["error"]["message"]
    assert done["result"] is None
