"""A job that did not do all it was asked says so, and can be retried."""

import pytest

from tests.support.maps import Labeller
from tests.support.model import say, start, use
from tests.support.scripts import until_told
from towpath_store.receipts import canonical_sha256

pytestmark = pytest.mark.embedded
NO_RETRY = {"task_retries": 0}


def retried(jobs, job, rest="/retry"):
    response = jobs.post(job, rest)
    assert response.is_success, response.text
    assert (response.json()["outcome"], response.json()["result"]) == (None, None)
    return jobs.finished(job)


def test_every_task_crashes_and_the_supervisor_answers_anyway(jobs, model):
    first, second = jobs.step(), jobs.step()

    def answer(call):
        if call.text.count('status="success"') == 2:
            return say("Both are known.")
        return say("All is well." if call.text.count("<task id=") == 2 else "Waiting.")

    script = model.script(start("stub", f"flaky {first} 1", f"flaky {second} 1"), answer)
    job = jobs.submit(script.marker, limits=NO_RETRY)
    assert job["outcome"] is None
    done, receipt = jobs.finished(job), jobs.get(job, "/receipt")
    assert (done["outcome"], done["result"]["text"]) == ("partial", "All is well.")
    assert done["activity"] == "Delivered in part after 2 tasks (2 failed)."
    [gap] = done["gaps"]
    assert gap.startswith("2 tasks failed.")
    assert "flaked 1" in gap
    assert (receipt["outcome"], receipt["gaps"]) == ("partial", [gap])
    assert receipt["digest"] == canonical_sha256({key: receipt[key] for key in ("result_sha256", "inputs", "outputs")})
    [listed] = jobs.http.get("/v1/jobs", params={"q": script.marker}).json()["items"]
    assert listed["outcome"] == "partial"

    again, newer = retried(jobs, job), jobs.get(job, "/receipt")
    assert (again["outcome"], again["gaps"], again["result"]["text"]) == ("complete", [], "Both are known.")
    assert (newer["outcome"], newer["replaces"]) == ("complete", receipt["digest"])
    assert jobs.get(job, f"/receipt?digest={newer['replaces']}") == receipt
    assert jobs.post(job, "/retry").status_code == 409


def test_a_retry_runs_only_what_failed_at_any_depth(ours, model):
    kept, inner_kept, flaky = ours.step(), ours.step(), ours.step()
    inner = model.script(
        start("stub", f"log {inner_kept}", f"flaky {flaky} 1"),
        until_told(2, lambda call: say(f"Inner heard {call.text.count('<task id=')}.")),
    )
    outer = model.script(lambda call: say("Whole." if "Inner heard 3." in call.text else "Half."))
    tasks = [{"worker": "stub", "description": f"log {kept}"}, {"worker": "nested", "description": inner.marker}]
    job = ours.finished(ours.submit(outer.marker, tasks=tasks, limits=NO_RETRY))
    assert [task["outcome"] for task in job["tasks"]] == ["complete", "partial", "complete", None]

    done = retried(ours, job, f"/tasks/{job['tasks'][3]['id']}/retry")
    assert (done["outcome"], done["result"]["text"]) == ("complete", "Whole.")
    assert (kept.times, inner_kept.times, flaky.times, len(outer.calls)) == (1, 1, 2, 2)


def test_the_model_says_blocked_and_then_partial_and_each_retry_asks_it_again(ours, model):
    script = model.script(
        use("submit_result", outcome="blocked"),
        use("submit_result", text="I cannot run code.", outcome="blocked"),
        use("submit_result", text="Only March.", outcome="partial"),
        say("March and April."),
    )
    job = ours.finished(ours.submit(script.marker), "failed")
    assert (job["error"]["code"], job["error"]["message"]) == ("blocked", "I cannot run code.")
    assert (job["outcome"], job["activity"]) == (None, "Blocked: I cannot run code.")
    partial = retried(ours, job)
    assert (partial["outcome"], partial["activity"]) == ("partial", "Delivered in part.")
    assert retried(ours, job)["outcome"] == "complete"
    assert script.calls[-1].text.count("another try at what your result left out") == 1


def test_a_worker_says_that_it_could_not_do_its_task(ours, model):
    worker = model.script(say("**TASK BLOCKED:** The file is locked."), say("TASK PARTIAL: page 1."), say("All pages."))
    job = ours.finished(ours.plan(worker.marker, worker="researcher"), "failed")
    assert "TASK BLOCKED:" in worker.calls[0].text
    assert (job["tasks"][0]["error"], len(worker.calls)) == ("The file is locked.", 1)
    assert retried(ours, job)["gaps"] == ["Task 1 (researcher) delivered only a part."]
    done = retried(ours, job)
    assert (done["outcome"], done["result"]["text"]) == ("complete", "All pages.")


@pytest.mark.parametrize("worker", [None, "researcher"])
def test_a_map_with_a_failed_row_is_partial_and_a_retry_asks_only_that_row(ours, model, worker):
    labeller = Labeller(model, {2: say("It is even, I think.")})
    job = ours.finished(labeller.submit(ours, [1, 2], {"worker": worker}))
    assert (job["outcome"], job["gaps"]) == ("partial", ["1 row failed. The table gives the cause of each."])
    labeller.trouble = {}
    done = retried(ours, job)
    assert (done["outcome"], done["rows"]["done"], labeller.asked[1]) == ("complete", 2, 1)


def test_with_ask_the_supervisor_puts_a_question_to_the_user(jobs, model):
    script = model.script(use("ask_user", question="Which year?"), lambda call: say(call.tool_results[-1]))
    job = jobs.submit(script.marker, ask=True)
    [request] = jobs.asking(job)
    assert "ask_user" in script.calls[0].tools
    assert (request["kind"], request["value"], request["task_id"]) == ("question", "Which year?", None)
    jobs.answer(job, request, "2024").raise_for_status()
    assert jobs.finished(job)["result"]["text"] == "The user answered: 2024"


def test_without_ask_no_question_reaches_the_user(ours, model):
    script = model.script(use("ask_user", question="Which year?"), lambda call: say(call.tool_results[-1]))
    assert "takes no questions" in ours.finished(ours.submit(script.marker))["result"]["text"]
    assert "ask_user" not in script.calls[0].tools
    plan = {"tasks": [{"worker": "stub", "description": "say a"}], "synthesize": False}
    refused = ours.http.post("/v1/jobs", json={"prompt": "Go.", "ask": True, **plan})
    assert refused.status_code == 422
    assert "`ask`" in refused.text
