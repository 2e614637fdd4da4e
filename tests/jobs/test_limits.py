"""Limits hold over the whole tree."""

import pytest

from tests.support.jobs import eventually
from tests.support.model import Reply, say, start


def runaway(model, step):
    return model.script(Reply(tools=[("log", {"name": str(step)})], tokens=(1000, 0)))


def test_a_runaway_task_stops_at_the_budget_and_a_retry_can_raise_it(jobs, model):
    worker = runaway(model, jobs.step())
    tasks = [{"worker": "stub", "description": "say kept"}, {"worker": "researcher", "description": worker.marker}]
    job = jobs.submit(tasks=tasks, synthesize=False, limits={"max_tokens": 10_000, "max_parallel": 1})
    done = jobs.finished(job, "failed")
    assert done["error"]["code"] == "budget_exceeded"
    assert "max_tokens" in done["error"]["message"]
    assert (len(worker.calls), done["usage"]["input_tokens"], done["tasks"][0]["result"]) == (10, 10_000, "kept")

    assert jobs.post(job, "/retry").status_code == 409
    assert jobs.post(job, "/retry", limits={"max_tokens": 13_000}).json()["limits"]["max_parallel"] == 1
    assert jobs.finished(job, "failed")["usage"]["input_tokens"] == 13_000
    assert len(worker.calls) == 13


def test_parallel_tasks_stop_at_the_budget_together(ours, model):
    worker = runaway(model, ours.step())
    done = ours.finished(ours.plan(*[worker.marker] * 4, worker="researcher", limits={"max_tokens": 20_000}), "failed")
    ours.quiet(*done["tasks"])
    assert done["error"]["code"] == "budget_exceeded"
    assert len(worker.calls) == 20


@pytest.mark.embedded
def test_a_cost_limit_uses_real_prices(ours, model):
    worker = runaway(model, ours.step())  # gpt-4o: $2.50 for a million input tokens
    done = ours.finished(ours.plan(worker.marker, worker="researcher", limits={"max_cost_usd": 0.009}), "failed")
    assert "max_cost_usd" in done["error"]["message"]
    assert done["usage"]["cost_usd"] == pytest.approx(0.01)


@pytest.mark.embedded
def test_a_plain_graph_is_metered_after_the_fact(ours):
    never = ours.step()
    job = ours.plan("spend 600", "spend 600", f"log {never}", limits={"max_tokens": 1000, "max_parallel": 1})
    done = ours.finished(job, "failed")
    assert (done["error"]["code"], done["usage"]["input_tokens"], never.times) == ("budget_exceeded", 1200, 0)


def test_the_deadline_stops_the_tree(jobs):
    gate = jobs.step()
    done = jobs.finished(jobs.plan(f"wait {gate}", limits={"max_seconds": 3}), "failed")
    assert done["error"]["code"] == "deadline_exceeded"
    jobs.quiet(done, *(task for task in done["tasks"] if gate.times))


@pytest.mark.embedded
def test_too_many_tasks_stop_the_job_and_a_retry_starts_the_rest(ours, model):
    def finish(call):
        return say("Done." if call.text.count('status="success"') == 3 else "Waiting.")

    supervisor = model.script(start("stub", "say a", "say b", "say c"), finish)
    job = ours.submit(supervisor.marker, limits={"max_tasks": 2})
    done = ours.finished(job, "failed")
    assert "max_tasks" in done["error"]["message"]
    assert len(done["tasks"]) == 2
    ours.post(job, "/retry", limits={"max_tasks": 3})
    assert sorted(task["result"] for task in ours.finished(job)["tasks"]) == ["a", "b", "c"]


def test_tasks_beyond_max_parallel_wait_their_turn(ours):
    gate = ours.step()
    job = ours.plan(*[f"wait {gate}"] * 5, limits={"max_parallel": 2})
    gate.begun(2)
    ours.parked(job)
    ours.until(job, lambda now: [task["status"] for task in now["tasks"]] == ["running"] * 2 + ["queued"] * 3)
    assert len(ours.children(job)) == 2
    gate.open()
    ours.finished(job)
    eventually(lambda: gate.times == 5)
