"""A provider's outages and rate limits are waited out, and a budget holds at any width."""

import json
import threading

import pytest

from tests.support.cluster import cluster
from tests.support.jobs import PROJECT, Platform, eventually, platform
from tests.support.model import Reply, refuse, say, use
from tests.support.services import shared_services
from tests.support.unreliable import unreliable_provider

NO_RETRY = {"task_retries": 0}


@pytest.fixture(scope="module")
def provider():
    with unreliable_provider() as made:
        yield made


@pytest.fixture(scope="module")
def server(provider):
    with platform(provider.model, concurrency=200) as jobs:
        yield jobs


@pytest.fixture(autouse=True)
def _healthy(provider):
    provider.reset()


def spend_past_a_cap(jobs, model, tasks, cap):
    """Return what the provider would bill, and the job. As gpt-4o, a call costs $0.0012."""
    worker = model.script(Reply(tools=[("ls", {"path": "/"})], tokens=(400, 20)))
    limits = {"max_cost_usd": cap, "max_parallel": tasks}
    done = jobs.finished(jobs.plan(*[worker.marker] * tasks, worker="researcher", limits=limits), "failed")
    assert done["error"]["code"] == "budget_exceeded"
    return len(worker.calls) * 0.0012


@pytest.mark.embedded
def test_a_cap_holds_with_a_hundred_parallel_tasks(server, provider):
    provider.reset(latency=0.1)
    assert 0.02 <= spend_past_a_cap(server, provider.model, 100, 0.02) <= 0.022


@pytest.mark.embedded
def test_a_cap_holds_on_the_official_host(official, model):
    assert 0.005 <= spend_past_a_cap(official, model, 10, 0.005) <= 0.0062


def test_a_job_that_just_fits_its_budget_is_not_failed_by_reservations(server, provider):
    worker = provider.model.script(Reply("Done.", tokens=(400, 20)))
    limits = {"max_tokens": 10 * 420, "max_cost_usd": 0.0121}
    done = server.finished(server.plan(*[worker.marker] * 10, worker="researcher", limits=limits))
    assert [task["result"] for task in done["tasks"]] == ["Done."] * 10


def test_a_request_that_fails_while_others_succeed_is_its_tasks_own_fault(server, provider):
    broken = provider.model.script(refuse(500, "This one crashes me."))

    def once_it_has_failed(_):
        eventually(lambda: broken.calls)
        return use("ls", path="/")

    sound = provider.model.script(once_it_has_failed, use("ls", path="/"), say("Fine."))
    job = server.plan(broken.marker, sound.marker, worker="researcher", limits={"task_retries": 1})
    failed, fine = server.until(job, lambda now: now["progress"]["done"] == 2)["tasks"]
    assert (failed["status"], failed["attempts"], fine["result"]) == ("failed", 2, "Fine.")
    assert "other calls to gpt-4o were answered" in failed["error"]
    assert "This one crashes me." in failed["error"]


def test_a_job_waits_out_500s_refused_connections_and_a_restart(server, provider):
    provider.fail_with(500)
    worker = provider.model.script(say("Done."))
    limits = NO_RETRY | {"max_parallel": 3}
    job = server.plan(*[worker.marker] * 5, worker="researcher", limits=limits)
    waiting = server.until(
        job, lambda now: sum(bool(t["provider_wait"]) and t["status"] == "queued" for t in now["tasks"]) == 3
    )
    wait = waiting["provider_wait"]
    assert (waiting["status"], wait["model"], wait["reason"]) == ("running", "gpt-4o", "outage")
    assert waiting["activity"].startswith("3 tasks waiting for gpt-4o since ")
    admins_page = server.http.get("/admin").text
    assert ("gpt-4o</th><td>Down or overloaded" in admins_page, worker.marker in admins_page) == (True, False)
    assert "GPUs have melted" in server.http.get(f"/jobs/{job['id']}").text
    assert len(server.children(job)) == 3

    provider.stop()
    server.host.restart()
    later = server.until(job, lambda now: "Connection" in now["provider_wait"]["cause"])
    assert later["provider_wait"]["since"] == wait["since"]

    provider.fail_with(None)
    provider.start()
    done = server.finished(job)
    assert [(task["result"], task["attempts"]) for task in done["tasks"]] == [("Done.", 1)] * 5
    assert done["provider_wait"] is None


@pytest.mark.embedded
def test_an_unstated_rate_limit_is_found_with_few_refusals(server, provider):
    provider.reset(per_second=8, latency=0.2)
    worker = provider.model.script(say("Done."))
    job = server.plan(*[worker.marker] * 150, worker="researcher", limits={"max_parallel": 100})
    eventually(lambda: len(provider.accepted) >= 150, 300)
    assert {(task["status"], task["attempts"]) for task in server.finished(job)["tasks"]} == {("succeeded", 1)}
    assert provider.refusals < len(provider.accepted) == 150


@pytest.mark.embedded
def test_a_silent_call_is_tried_again_and_a_lasting_outage_is_given_up_on(provider):
    env = {"TOWPATH_MODEL_TIMEOUT": 5, "TOWPATH_OUTAGE_SECONDS": 10}
    with platform(provider.model, env=env, concurrency=2) as jobs:
        over = threading.Event()
        worker = provider.model.script(lambda _: over.wait(60) and say("Late."), say("Done."))
        [task] = jobs.finished(jobs.plan(worker.marker, worker="researcher", limits=NO_RETRY))["tasks"]
        over.set()
        assert task["result"] == "Done."
        assert any("TOWPATH_MODEL_TIMEOUT" in (event["note"] or "") for event in task["timeline"])

        provider.fail_with(502)
        job = jobs.plan(*[worker.marker] * 6, worker="researcher", limits={"max_parallel": 3})
        jobs.until(job, lambda now: now["provider_wait"])
        jobs.finished(jobs.plan("say The waiting tasks leave me a slot."))
        done = jobs.finished(job, "failed")
        assert all("TOWPATH_OUTAGE_SECONDS" in t["error"] and "GPUs have melted" in t["error"] for t in done["tasks"])
        assert len(jobs.children(job)) == 3

        provider.fail_with(None)
        jobs.post(job, "/retry").raise_for_status()
        assert [task["result"] for task in jobs.finished(job)["tasks"]] == ["Done."] * 6


@pytest.mark.services
@pytest.mark.embedded
def test_two_runners_share_the_limits_and_the_budget(provider, tmp_path, one_month):
    limits = {"openai:gpt-4o": {"concurrency": 2, "rpm": 1200}}
    env = provider.model.env | {"JOURNAL": tmp_path, "TOWPATH_MODEL_LIMITS": json.dumps(limits)}
    env |= {"TOWPATH_CONCURRENCY": 4, "TOWPATH_LEASE_SECONDS": 20}
    with cluster(shared_services(), PROJECT, env, apis=2, runners=2) as made:
        jobs = Platform(made.apis[0], tmp_path)
        provider.reset(latency=0.3)
        step = jobs.step()
        worker = provider.model.script(lambda call: say("Done.") if call.tool_results else use("hold", name=str(step)))
        job = jobs.plan(*[worker.marker] * 8, worker="researcher")
        step.begun(8)
        step.open()
        jobs.finished(job)
        assert len(set(step.pids)) == 2
        assert provider.most_in_flight == 2
        assert 0.01 <= spend_past_a_cap(jobs, provider.model, 10, 0.01) <= 0.0112

        page = jobs.http.get("/admin").text
        assert (page.count("runs every graph"), page.count(" of 4<")) == (2, 2)
        share_a_monthly_budget([Platform(api, tmp_path) for api in made.apis], provider.model)


def share_a_monthly_budget(replicas, model):
    """Four jobs of two tasks, sent to two replicas. Nine calls reach the cent that is left."""

    def spent():
        return replicas[1].http.get("/v1/budgets/local").json()["spent_usd"]

    def of_jobs():
        return sum(job["usage"]["cost_usd"] or 0 for job in replicas[0].http.get("/v1/jobs").json()["items"])

    before = eventually(lambda: spent() == pytest.approx(of_jobs()) and spent())
    replicas[0].http.put("/v1/budgets/local", json={"monthly_usd": before + 0.01}).raise_for_status()
    worker = model.script(Reply(tools=[("ls", {"path": "/"})], tokens=(400, 20)))
    made = [jobs.plan(*[worker.marker] * 2, worker="researcher") for jobs in replicas * 2]
    assert {replicas[1].finished(job, "failed")["error"]["limit"] for job in made} == {"monthly_usd"}
    assert len(worker.calls) == 9
    eventually(lambda: spent() == pytest.approx(of_jobs()) == pytest.approx(before + 9 * 0.0012))
