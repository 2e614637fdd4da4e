"""Two replicas of the job API on one official host, which has no feed of transitions and checks no fence."""

import contextlib
import json
import os
import signal
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph_sdk import get_sync_client

from tests.support.hosts import Host, free_port, langgraph_dev_host, running
from tests.support.jobs import PROJECT, Platform, eventually
from tests.support.model import say, start


@pytest.fixture(scope="module")
def replicas(model, tmp_path_factory):
    journal = tmp_path_factory.mktemp("journal")
    config = journal / "langgraph.json"
    config.write_text(json.dumps({"dependencies": ["."], "graphs": json.loads(PROJECT.read_text())["graphs"]}))
    with contextlib.ExitStack() as stack:
        host = stack.enter_context(langgraph_dev_host(config, env={**model.env, "JOURNAL": journal}))
        pair = []
        for port in (free_port(), free_port()):
            command = [sys.executable, "-m", "tests.deploy.replica", port, host.url]
            process = Host(command, port=port, folder=tmp_path_factory.mktemp("replica"), env=model.env)
            pair.append(Platform(stack.enter_context(running(process)), journal))
            pair[-1].sdk = get_sync_client(url=host.url, api_key=None)
        yield pair


def at_once(replicas, call):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(call, replicas))


def claims(replica):
    threads = replica.sdk.threads.search(limit=1000, select=["metadata"])
    return {thread["metadata"].get("towpath_claim") for thread in threads} - {None}


def test_a_request_that_reaches_both_replicas_takes_effect_once(replicas):
    first, second = replicas
    step, key = first.step(), {"Idempotency-Key": uuid.uuid4().hex}
    task = {"worker": "stub", "description": f"ask Which?\nlog {step}"}
    spec = {"prompt": "Twice.", "tasks": [task], "synthesize": False}
    job, twin = at_once(replicas, lambda each: each.http.post("/v1/jobs", json=spec, headers=key).json())
    assert job["id"] == twin["id"]

    (request,) = second.asking(job)
    answers = at_once(replicas, lambda each: each.answer(job, request, each.host.url))
    assert sorted(answer.is_success for answer in answers) == [False, True]
    (winner,) = (each for each, answer in zip(replicas, answers, strict=True) if answer.is_success)
    assert winner.host.url in first.finished(job)["tasks"][0]["result"]
    assert (step.times, len(first.children(job))) == (1, 1)


def test_a_job_is_cancelled_from_the_replica_that_did_not_take_it(replicas):
    first, second = replicas
    step = first.step()
    job = first.plan(f"wait {step}")
    step.begun()
    second.post(job, "/cancel").raise_for_status()
    first.quiet(job, *first.finished(job, "cancelled")["tasks"])


def test_two_reconcilers_wake_a_supervisor_once(replicas, model):
    first, second = replicas
    step = first.step()
    supervisor = model.script(start("stub", f"wait {step}\nsay found"), say("Waiting."), say("It is found."))
    job = first.submit(supervisor.marker)
    second.parked(job)
    step.open()
    assert second.finished(job)["result"]["text"] == "It is found."
    assert (len(supervisor.calls), supervisor.calls[-1].text.count("<task id="), step.times) == (3, 1, 1)


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL], ids=["paused", "killed"])
def test_a_replica_that_stops_with_the_lease_loses_and_doubles_nothing(replicas, fault):
    victim, survivor = replicas
    steps = [[victim.step() for _ in range(2)] for _ in range(3)]
    jobs = [victim.plan(*(f"wait {step}\nsay {step}" for step in own)) for own in steps]

    def stopped_in_a_turn():
        os.kill(victim.host.pid, signal.SIGSTOP)
        # The survivor's claims come and go. One that is still there many looks later is the victim's.
        lasting = claims(survivor)
        if lasting and all(lasting := lasting & claims(survivor) for _ in range(30)):
            return True
        os.kill(victim.host.pid, signal.SIGCONT)
        return False

    try:
        eventually(stopped_in_a_turn)
        os.kill(victim.host.pid, fault)
        for own in steps:
            for step in own:
                step.open()
        done = [survivor.finished(job) for job in jobs]
    finally:
        if fault == signal.SIGKILL:
            victim.host.restart()
        os.kill(victim.host.pid, signal.SIGCONT)

    victim.finished(victim.plan("say back"))
    for job, own in zip(done, steps, strict=True):
        assert [task["result"] for task in job["tasks"]] == [str(step) for step in own]
        assert [step.times for step in own] == [1, 1]
        assert [len(victim.runs(task)) for task in job["tasks"]] == [1, 1]
        assert len(victim.children(job)) == 2
        assert victim.get(job)["result"] == job["result"]
