"""Paged tasks and changes only, through the routes and both clients."""

import json

import pytest

import towpath
from tests.support.model import say, use
from towpath import AsyncClient, Client


@pytest.fixture
def jobs(keyless):
    return keyless


@pytest.fixture
def client(jobs):
    with Client(jobs.host.url) as connected:
        yield connected


def events(jobs, job, **headers):
    """The first event of a new stream."""
    with jobs.http.stream("GET", jobs.path(job, "/events?tasks=changed"), headers=headers) as stream:
        return next(json.loads(line.removeprefix("data: ")) for line in stream.iter_lines() if line.startswith("data"))


def test_tasks_come_in_pages_that_a_change_does_not_shift(jobs, client):
    step = jobs.step()
    job = jobs.plan(f"wait {step}", "say 1", f"wait {step}", "say 3", f"wait {step}")
    jobs.until(job, lambda now: now["task_counts"] == {"succeeded": 2, "running": 3})
    whole, bare = client.get(job["id"]), client.get(job["id"], tasks="none")
    assert (bare.tasks, bare.task_counts, len(whole.tasks)) == ([], whole.task_counts, 5)
    ids = [task.id for task in whole.tasks]

    first = bare.list_tasks(status="running", limit=1)
    assert [task.id for task in first.items] == ids[:1]
    bare.cancel(ids[0])
    second = bare.list_tasks(status="running", limit=2, cursor=first.next)
    assert ([task.id for task in second.items], second.next) == ([ids[2], ids[4]], None)

    for wrong in ({"cursor": "nonsense"}, {"limit": 0}, {"status": "done"}):
        with pytest.raises(towpath.Invalid, match=next(iter(wrong))):
            bare.list_tasks(**wrong)
    assert jobs.http.get(jobs.path(job, "?tasks=some")).status_code == 422
    step.open()
    assert bare.wait(60, tasks="none").task_counts == {"succeeded": 4, "cancelled": 1}


def test_a_stream_that_reconnects_gets_every_change_that_it_missed_and_no_other(jobs):
    steps = [jobs.step() for _ in range(3)]
    job = jobs.plan("say early", *(f"wait {step}" for step in steps))
    jobs.until(job, lambda now: now["progress"]["done"] == 1)
    first = events(jobs, job)
    assert len(first["tasks"]) == 4
    for done, step in enumerate(steps, 2):
        step.open()
        jobs.until(job, lambda now, done=done: now["progress"]["done"] == done)
    whole = jobs.finished(job)

    assert events(jobs, job, **{"Last-Event-ID": str(first["revision"])})["tasks"] == whole["tasks"][1:]
    assert events(jobs, job, **{"Last-Event-ID": str(whole["revision"] + 50)})["tasks"] == whole["tasks"]


def test_following_gives_whole_jobs_and_fetches_an_ended_task_once(jobs, client):
    step, bodies = jobs.step(), []
    job = jobs.plan("say early", f"wait {step}")
    jobs.until(job, lambda now: now["progress"]["done"] == 1)
    client._http.event_hooks["response"].append(bodies.append)
    for now in client.follow(job["id"]):
        assert len(now.tasks) == 2
        step.open()
    assert sum("say early" in body.text for body in bodies) == 1
    assert now.tasks == client.get(job["id"]).tasks


async def test_the_changes_add_up_to_the_job(jobs):
    tasks = {}
    async with AsyncClient(jobs.host.url) as client:
        job_id = jobs.plan(*(f"say {n}" for n in range(12)), limits={"max_parallel": 2})["id"]
        async for job in client.follow(job_id, tasks="changed"):
            assert all(tasks.get(task.id) != task or task.status == "running" for task in job.tasks)
            tasks |= {task.id: task for task in job.tasks}
        assert list(tasks.values()) == (await client.get(job_id)).tasks


def test_approve_and_reject_decide_every_action_and_refuse_a_question(jobs, client, model):
    allowed, refused = [jobs.step(), jobs.step()], jobs.step()
    script = model.script(
        use("publish", name=str(allowed[0])) + use("publish", name=str(allowed[1])),
        use("publish", name=str(refused)),
        say("Went on."),
    )
    job = client.get(jobs.plan(script.marker, worker="researcher")["id"]).wait(60)
    first = job.requests[0].id
    job = job.approve(first).wait(60)
    with pytest.raises(towpath.Conflict):
        job.approve(first)
    assert job.reject(job.requests[0].id, "Not on a Friday.").wait(60).status == "succeeded"
    assert [step.times for step in (*allowed, refused)] == [1, 1, 0]
    assert "Not on a Friday." in script.calls[-1].text

    job = client.get(jobs.plan("ask Which?")["id"]).wait(60)
    with pytest.raises(towpath.Invalid, match="a question"):
        job.approve(job.requests[0].id)
    job.cancel()
