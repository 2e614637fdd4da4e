"""Trouble with one task stays with that task, and trouble with one job with that job."""

import json

import pytest

from tests.support.jobs import eventually
from tests.support.model import say, start, use
from towpath_store.namespaces import Part

WORDS = r"^(\w+\s?)+$"
SENTENCE = "The tenant must give ninety days written notice beforehand!"


@pytest.mark.parametrize("state", ['job_result {"score": 3}', 'job_result {"text": "x"}', 'job_error {"count": 0}'])
@pytest.mark.embedded
def test_a_plain_worker_may_use_the_supervisors_state_keys(ours, state):
    assert ours.finished(ours.plan(f"set {state}\nsay mine"))["result"]["text"] == "mine"


def test_a_task_that_cannot_be_read_fails_alone(ours, model):
    unstorable = json.dumps({"/" + "a" * 1020: {"content": "x"}})
    supervisor = model.script(
        start("stub", f"set files {unstorable}", "say fine"),
        lambda call: say("Done." if "fine" in call.text and "cannot be read" in call.text else "Waiting."),
    )
    broken, fine = ours.finished(ours.submit(supervisor.marker))["tasks"]
    assert (broken["status"], fine["result"]) == ("failed", "fine")
    assert "longer than 1024 bytes" in broken["error"]


def test_a_meter_that_cannot_be_read_is_passed_over(ours):
    job = ours.plan(f"scribble {Part.REPORTS}\nsay fine")
    assert ours.finished(job)["result"]["text"] == "fine"


def test_the_deadline_is_kept_while_every_pass_fails(ours):
    """The limit is lowered, by the retry of a task, only once the passes fail."""
    job = ours.plan(f"scribble {Part.COMMANDS}\nwait {(gate := ours.step())}", f"wait {ours.step()}")
    gate.begun()
    ours.post(job, f"/tasks/{(other := ours.get(job)['tasks'][1]['id'])}/cancel").raise_for_status()
    eventually(lambda: f"Job {job['id']} will be looked at again" in ours.host.log)
    ours.post(job, f"/tasks/{other}/retry", limits={"max_seconds": 3}).raise_for_status()
    failed = ours.finished(job, "failed")
    assert failed["error"]["code"] == "deadline_exceeded"
    ours.quiet(job, *failed["tasks"])
    assert ours.http.delete(ours.path(job)).is_success


@pytest.mark.embedded
def test_a_pattern_that_backtracks_gets_its_verdict(jobs, model):
    supervisor = model.script(
        use("submit_result", text="A.", data={"said": SENTENCE}),
        use("submit_result", text="B.", data={"said": SENTENCE[:-1]}),
    )
    schema = {"type": "object", "properties": {"said": {"type": "string", "pattern": WORDS}}}
    assert jobs.finished(jobs.submit(supervisor.marker, output_schema=schema))["result"]["text"] == "B."
    assert "does not match" in supervisor.calls[-1].text


@pytest.mark.embedded
def test_the_server_answers_while_a_schema_uses_up_its_time(ours):
    job = ours.plan(f"say {json.dumps({SENTENCE: 1})}", output_schema={"patternProperties": {WORDS: {}}})
    assert ours.finished(ours.plan("say meanwhile"))["result"]["text"] == "meanwhile"
    assert "could not be checked" in ours.finished(job, "failed")["error"]["message"]


@pytest.mark.parametrize(
    ("paths", "cause"), [(["a", "a/b"], "both a file and a folder"), (["x" * 1020], "longer than 1024 bytes")]
)
def test_inputs_that_cannot_be_stored_are_refused(ours, paths, cause):
    body = {"prompt": "Read.", "inputs": dict.fromkeys(paths, "text")}
    schedule = {"cron": "0 0 1 1 *", "job": body}
    for response in (ours.http.post("/v1/jobs", json=body), ours.http.post("/v1/schedules", json=schedule)):
        assert (response.status_code, cause in response.text) == (422, True)


def test_a_thread_from_the_sdk_becomes_a_job_without_the_files_that_cannot_be_stored(ours, model):
    thread = ours.sdk.threads.create()["thread_id"]
    files = {path: {"content": "x", "encoding": "utf-8"} for path in ("/a", "/a/b", "/c")}
    given = {"messages": [{"role": "user", "content": model.script(say("Read.")).marker}], "files": files}
    ours.sdk.runs.create(thread, "supervisor", input=given)
    eventually(lambda: ours.http.get(ours.path(thread)).is_success)
    assert ours.finished(thread)["warnings"] == ["A file was left out: 'a' would be both a file and a folder."]
    assert [file["path"] for file in ours.get(thread, "/files")["items"]] == ["inputs/a", "inputs/c"]
