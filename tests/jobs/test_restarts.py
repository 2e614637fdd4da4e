"""A job outlives its server."""

import pytest

from tests.support.clocks import clock_shifted
from tests.support.jobs import eventually, platform
from tests.support.model import say, start
from tests.support.scripts import until_told


@pytest.fixture(scope="module")
def mortal(model):
    with platform(model) as jobs:
        yield jobs


def test_jobs_at_every_stage_go_on_after_kill_9_with_each_task_once(mortal, model, one_month):
    before, gate, fresh = mortal.step(), mortal.step(), mortal.step()
    tasks = [f"log {before}\nwait {gate}\nsay {n}" for n in range(3)]
    supervisor = model.script(start("stub", *tasks), until_told(3, lambda call: say("Done.")))
    midway, asking = mortal.submit(supervisor.marker), mortal.plan("ask Which year?")
    gate.begun(3)
    mortal.parked(midway)
    [request] = mortal.asking(asking)
    mortal.post(midway, "/messages", text="Stored first.")
    just_accepted = mortal.plan(f"wait {gate}\nlog {fresh}")

    mortal.host.restart()
    gate.open()

    assert mortal.asking(asking) == [request]
    mortal.answer(asking, request, 1999)
    assert mortal.finished(asking)["result"]["text"] == "answer: 1999"
    mortal.finished(just_accepted)
    done = mortal.finished(midway)
    assert (before.times, fresh.times) == (3, 1)
    assert [len(mortal.runs(task)) for task in done["tasks"]] == [1, 1, 1]
    assert len(mortal.children(midway)) == 3
    assert supervisor.calls[-1].text.count("Stored first.") == 1
    assert all("recovery" in [event["kind"] for event in task["timeline"]] for task in done["tasks"])
    used = sum(job["usage"]["input_tokens"] for job in mortal.http.get("/v1/jobs").json()["items"])
    assert used > 0
    eventually(lambda: sum(row["input_tokens"] for row in mortal.http.get("/v1/usage").json()["items"]) == used)


def test_one_run_slot_is_enough_and_a_huge_job_does_not_starve_a_small_one(model):
    with platform(model, concurrency=1, env={"TOWPATH_REQUEST_SECONDS": 1, "TOWPATH_LEASE_SECONDS": 30}) as jobs:
        supervisor = model.script(start("stub", "say a", "say b", "say c"), until_told(3, lambda call: say("Done.")))
        jobs.finished(jobs.submit(supervisor.marker))

        gates = [jobs.step() for _ in range(20)]
        huge = jobs.plan(*(f"wait {gate}" for gate in gates), limits={"max_parallel": 500})
        eventually(lambda: len(jobs.children(huge)) == 20 and any(gate.times for gate in gates))
        small = jobs.plan("say small")
        jobs.until(small, lambda now: "run slot" in now["activity"])

        def ended():
            return jobs.get(small)["status"] == "succeeded"

        def in_line():
            threads = [jobs.sdk.threads.get(small["id"]), *jobs.children(small)]
            return any(thread["status"] == "busy" for thread in threads)

        # The slot is freed only while the small job has a run in line, so speed decides nothing.
        while not ended():
            assert len(gates) > 1, "The small job was served last."
            holder = eventually(lambda: next((gate for gate in gates if gate.times), None))
            eventually(lambda: ended() or in_line())
            gates.remove(holder)
            holder.open()
        jobs.post(huge, "/cancel").raise_for_status()

        assert "no answer" in jobs.finished(jobs.plan("ask Anyone?"), "failed")["error"]["message"]


@pytest.mark.embedded
def test_a_restart_with_the_clock_five_minutes_behind_stalls_nothing(mortal, model):
    first, last, flaky = mortal.step(), mortal.step(), mortal.step()
    tasks = [f"wait {first}\nflaky {flaky} 1\nsay a", f"wait {last}\nsay b"]
    supervisor = model.script(start("stub", *tasks), until_told(2, lambda call: say("Done.")))
    job = mortal.submit(supervisor.marker)
    first.begun()
    mortal.parked(job)
    with clock_shifted(mortal.host, -300, wait=False):  # no later test waits for this server
        mortal.host.wait_until_up()
        first.open()
        eventually(lambda: "<task id=" in supervisor.calls[-1].text)
        last.open()
        done = mortal.finished(job)
    assert (done["result"]["text"], [task["result"] for task in done["tasks"]]) == ("Done.", ["a", "b"])
    assert done["finished_at"] > done["created_at"]
