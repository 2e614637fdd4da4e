"""Cancelling, steering, answering and retrying."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.jobs import eventually
from tests.support.model import say, start, use
from tests.support.scripts import until_told

APPROVE = {"decisions": [{"type": "approve"}]}


def test_cancel_reaches_every_descendant(jobs, model):
    child, grandchild, after = jobs.step(), jobs.step(), jobs.step()
    inner = model.script(start("stub", f"wait {grandchild}\nlog {after}"), say("Waiting."))
    tasks = [
        {"worker": "stub", "description": f"wait {child}\nlog {after}"},
        {"worker": "nested", "description": inner.marker},
    ]
    job = jobs.submit(tasks=tasks, synthesize=False)
    child.begun()
    grandchild.begun()

    cancelled = jobs.post(job, "/cancel").json()
    assert [cancelled["status"], *(task["status"] for task in cancelled["tasks"])] == ["cancelled"] * 4
    jobs.quiet(job, *cancelled["tasks"])
    child.open()
    grandchild.open()
    assert jobs.post(job, "/cancel").json()["status"] == "cancelled"
    assert after.times == 0
    assert jobs.http.get(jobs.path(job, "/receipt")).status_code == 404


def test_cancel_in_mid_launch_leaves_nothing_running(ours):
    gate = ours.step()
    job = ours.plan(*[f"wait {gate}"] * 30, limits={"max_parallel": 30})
    ours.until(job, lambda now: now["tasks"])
    ours.post(job, "/cancel")
    ours.quiet(job)
    eventually(lambda: all(child["status"] != "busy" for child in ours.children(job)))
    assert {task["status"] for task in ours.get(job)["tasks"]} == {"cancelled"}


def test_one_task_is_cancelled_alone_and_retried(ours):
    stuck, other = ours.step(), ours.step()
    job = ours.plan(f"wait {stuck}\nsay first", f"wait {other}\nsay second")
    stuck.begun()
    task = ours.get(job)["tasks"][0]
    now = ours.post(job, f"/tasks/{task['id']}/cancel").json()
    assert [each["status"] for each in now["tasks"]] in (["cancelled", "running"], ["cancelled", "queued"])
    assert ours.post(job, f"/tasks/{task['id']}/retry").status_code == 200
    stuck.open()
    other.open()
    assert ours.finished(job)["result"]["text"] == "first\n\nsecond"


@pytest.mark.embedded
def test_a_finished_job_refuses_controls(ours):
    job = ours.finished(ours.plan("say done"))
    for rest, body in (("/cancel", {}), ("/retry", {}), ("/messages", {"text": "More."}), ("/compact", {})):
        assert ours.post(job, rest, **body).status_code == 409
    assert ours.get(job)["status"] == "succeeded"


def test_a_message_wakes_a_parked_job(jobs, model):
    gate = jobs.step()
    supervisor = model.script(start("stub", f"wait {gate}"), until_told(1, lambda call: say("Done.")))
    job = jobs.submit(supervisor.marker)
    jobs.parked(job)
    assert jobs.post(job, "/messages", text="Use metric units.").status_code == 202
    eventually(lambda: "Use metric units." in supervisor.calls[-1].text)
    gate.open()
    jobs.finished(job)
    assert supervisor.calls[-1].text.count("Use metric units.") == 1


def test_a_message_sent_during_the_last_model_call_is_read_before_delivery(ours, model):
    jobs = []

    def first(call):
        ours.post(eventually(lambda: jobs)[0], "/messages", text="In French.")
        return say("Hello")

    supervisor = model.script(first, lambda call: say("Bonjour" if "In French." in call.text else "Hello"))
    jobs.append(job := ours.submit(supervisor.marker))
    assert ours.finished(job)["result"]["text"] == "Bonjour"


def test_an_approval_survives_a_message_and_bad_answers_and_each_tool_runs_once(jobs, model):
    free, gated = jobs.step(), jobs.step()
    supervisor = model.script(use("log", name=str(free)) + use("publish", name=str(gated)), say("Published."))
    job = jobs.submit(supervisor.marker)
    [request] = jobs.asking(job)
    assert (request["task_id"], request["kind"], jobs.get(job)["status"]) == (None, "approval", "needs_input")

    jobs.post(job, "/messages", text="Be brief.")
    for malformed in ("yes", {"decisions": []}, {"decisions": [{"type": "maybe"}]}, {"decisions": [{"type": "edit"}]}):
        assert jobs.answer(job, request, malformed).status_code == 422
    assert jobs.get(job)["requests"] == [request]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: jobs.answer(job, request, APPROVE).status_code, range(4)))
    assert sorted(answers) == [200, 409, 409, 409]

    jobs.finished(job)
    assert (free.times, gated.times) == (1, 1)
    assert "Be brief." in supervisor.calls[-1].text


@pytest.mark.parametrize("decision", ["edit", "reject"])
@pytest.mark.embedded
def test_a_tasks_approval_can_be_edited_or_rejected(ours, model, decision):
    asked, edited = ours.step(), ours.step()
    worker = model.script(use("publish", name=str(asked)), say("Went on."))
    job = ours.plan(worker.marker, worker="researcher")
    [request] = ours.asking(job)
    change = {"edited_action": {"name": "publish", "args": {"name": str(edited)}}} if decision == "edit" else {}
    assert ours.answer(job, request, {"decisions": [{"type": decision, **change}]}).status_code == 200
    ours.finished(job)
    assert (asked.times, edited.times) == (0, decision == "edit")


def test_a_tasks_questions_are_shown_and_answered_one_after_another(jobs, model):
    supervisor = model.script(
        start("stub", "twice"), lambda call: say("Done." if "red then blue" in call.text else "Waiting.")
    )
    job = jobs.submit(supervisor.marker)
    [first] = jobs.asking(job)
    [task] = jobs.get(job)["tasks"]
    assert (first["value"], first["task_id"], task["status"]) == ("first?", task["id"], "needs_input")
    eventually(lambda: "first?" in supervisor.calls[-1].text)
    jobs.answer(job, first, "red")
    [second] = jobs.asking(job)
    assert second["value"] == "second?"
    assert jobs.answer(job, first, "green").status_code == 409
    jobs.answer(job, second, "blue")
    assert jobs.finished(job)["tasks"][0]["result"] == "red then blue"


def test_questions_asked_together_each_get_their_own_answer(ours, model):
    worker = model.script(
        use("ask", question="A?") + use("ask", question="B?"), lambda call: say("|".join(call.tool_results))
    )
    job = ours.plan(worker.marker, worker="researcher")
    for request in ours.asking(job, 2):
        ours.answer(job, request, request["value"].lower())
    assert ours.finished(job)["result"]["text"] == "The user said: a?|The user said: b?"


def test_retrying_a_failed_job_keeps_its_finished_tasks(jobs):
    kept, flaky = jobs.step(), jobs.step()
    job = jobs.plan(f"log {kept}\nsay one", f"flaky {flaky} 1\nsay two", limits={"task_retries": 0})
    jobs.finished(job, "failed")
    retried = jobs.post(job, "/retry").json()
    assert (retried["status"], retried["error"], retried["finished_at"]) == ("running", None, None)
    assert jobs.finished(job)["result"]["text"] == "one\n\ntwo"
    assert kept.times == 1


def test_a_job_cancelled_before_it_began_can_be_retried(ours):
    job = ours.plan(f"wait {(gate := ours.step())}\nsay late")
    ours.post(job, "/cancel")
    gate.open()
    ours.post(job, "/retry")
    assert ours.finished(job)["result"]["text"] == "late"


def test_identical_submits_under_one_key_make_one_job(jobs):
    once = jobs.step()
    body = {"prompt": "Once.", "tasks": [{"worker": "stub", "description": f"log {once}"}], "synthesize": False}

    def submit(body):
        return jobs.http.post("/v1/jobs", json=body, headers={"Idempotency-Key": str(once)})

    with ThreadPoolExecutor() as pool:
        responses = list(pool.map(submit, [body] * 5))
    assert {response.status_code for response in responses} == {202}
    [job_id] = {response.json()["id"] for response in responses}
    jobs.finished(job_id)
    assert once.times == 1
    assert submit({**body, "prompt": "Another."}).status_code == 422
