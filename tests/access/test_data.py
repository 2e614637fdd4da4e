"""What is stored about a job, what is kept out, and what deleting it leaves."""

import json
import pickle
import uuid
from dataclasses import dataclass

import pytest

from tests.access.stored import tables_with
from tests.support.jobs import eventually
from tests.support.maps import Labeller
from tests.support.model import refuse, say, use
from tests.support.owners import KEYS, PROVIDER_KEY
from towpath_server.storage.serde import Serde


def test_delete_leaves_no_row_here_and_no_thread_on_a_remote_host(our_owners, official_owners, model):
    jobs, word = our_owners.alice, uuid.uuid4().hex
    writer = model.script(use("write_file", file_path="/notes.md", content=word), say(word))
    tasks = [("researcher", writer.marker), ("far_stub", f"say {word}"), ("far_stub", f"ask {word}?")]
    plan = [{"worker": worker, "description": text} for worker, text in tasks]
    job = jobs.submit(word, tasks=plan, synthesize=False, inputs={"a.txt": word})
    job = jobs.until(job, lambda now: now["progress"]["done"] == 2 and now["requests"])
    jobs.post(job, "/share").raise_for_status()
    traces = [word, job["id"], *(task["id"] for task in job["tasks"])]
    assert len(tables_with(jobs.host, *traces)) > 3
    assert len(official_owners.member("caller").children(job)) == 2
    jobs.http.delete(jobs.path(job)).raise_for_status()
    eventually(lambda: not tables_with(jobs.host, *traces), explain=lambda: tables_with(jobs.host, *traces))
    eventually(lambda: not official_owners.member("caller").children(job), explain=lambda: jobs.host.log[-2000:])


def test_no_secret_is_shown_logged_or_stored(our_owners, model):
    jobs, secrets = our_owners.alice, [PROVIDER_KEY, *KEYS.values()]
    leaky = model.script(refuse(401, f"Incorrect API key provided: {' '.join(secrets)}"))
    plan = [{"worker": "researcher", "description": leaky.marker}, {"worker": "far_stub", "description": "say far"}]
    script = model.script(say("Waiting."), use("ask", question="What now?"))
    job = jobs.submit(script.marker, tasks=plan, limits={"task_retries": 0})
    job = jobs.until(job, lambda now: [task["status"] for task in now["tasks"]] == ["failed", "succeeded"])
    jobs.sdk.runs.wait(jobs.sdk.threads.create()["thread_id"], "stub", input={"messages": ["say mine"]})
    assert "[secret]" in job["tasks"][0]["error"]
    paths = [jobs.path(job), jobs.path(job, f"/tasks/{job['tasks'][0]['id']}"), f"/jobs/{job['id']}", "/v1/workers"]
    shown = (
        "".join(jobs.http.get(path).text for path in paths)
        + jobs.host.log
        + json.dumps(script.calls[-1].body if script.calls else "")
    )
    assert [secret for secret in secrets if secret in shown] == []
    assert tables_with(jobs.host, *secrets) == []


@dataclass
class Unlisted:
    word: str


def test_a_checkpoint_rebuilds_no_class_that_is_not_listed_and_no_pickle():
    stored = Serde().dumps_typed(Unlisted("a"))
    assert not isinstance(Serde().loads_typed(stored), Unlisted)
    assert Serde([(__name__, "Unlisted")]).loads_typed(stored) == Unlisted("a")
    with pytest.raises(NotImplementedError):
        Serde().loads_typed(("pickle", pickle.dumps("a")))


def test_file_tools_cannot_forge_a_jobs_records(our_owners, model):
    jobs, forged = our_owners.alice, json.dumps({"status": "succeeded", "usage": {"input_tokens": 0}})
    targets = [
        "/../job/head",
        "/job/verdict",
        "/meters/x",
        "/inputs/a.txt",
        "/outputs/receipt.json",
        "/memory/../../job",
    ]
    writes = [use("write_file", file_path=path, content=forged) for path in targets]
    edit = use("edit_file", file_path="/inputs/a.txt", old_string="true", new_string="false")
    worker = model.script(sum(writes, edit), use("ask", question="Fooled?"))
    job = jobs.plan(worker.marker, worker="researcher", inputs={"a.txt": "true"})
    job = jobs.until(job, lambda now: now["requests"] and now["usage"]["input_tokens"] == 20)
    own = f"tasks/{job['tasks'][0]['id']}/"
    assert [each["path"] for each in jobs.get(job, "/files")["items"] if own not in each["path"]] == ["inputs/a.txt"]
    assert jobs.http.get(jobs.path(job, "/files/inputs/a.txt")).text == "true"
    assert (job["status"], jobs.http.get(jobs.path(job, "/receipt")).status_code) == ("needs_input", 404)


@pytest.mark.parametrize("name", ["page.html", "drawing.svg"])
def test_what_an_agent_writes_is_downloaded_and_never_rendered(our_owners, model, name):
    script = model.script(use("write_file", file_path=f"/outputs/{name}", content="<script>1</script>"), say("Done."))
    job = our_owners.alice.finished(our_owners.alice.submit(script.marker))
    headers = our_owners.alice.http.get(our_owners.alice.path(job, f"/files/outputs/{name}")).raise_for_status().headers
    assert headers["content-disposition"].startswith("attachment")
    assert (headers["content-type"], headers["x-content-type-options"]) == ("application/octet-stream", "nosniff")


@pytest.mark.parametrize("odd", [r'"a\ud800"', r'"a\u0000b"', "NaN", "1e999", "1" + "0" * 30], ids=str)
def test_odd_values_get_a_refusal_or_a_job_that_ends(our_owners, odd):
    def post(path, template):
        response = jobs.http.post(
            path, content=template.replace("@", odd), headers={"content-type": "application/json"}
        )
        assert response.status_code in (200, 202, 422), (template, response.text)
        return response

    jobs, plan = our_owners.alice, '"synthesize": false, "tasks": [{"worker": "stub", "description": "say x"}]'
    fields = ['"prompt": @', '"metadata": {"a": @}', '"inputs": {"a": @}', '"limits": {"max_tokens": @}', '"after": @']
    made = [post("/v1/jobs", f'{{"prompt": "Go.", {plan}, {field}}}') for field in fields]
    job = jobs.plan("ask Well?")
    [request] = jobs.asking(job)
    post(jobs.path(steered := jobs.plan("ask Well?"), "/messages"), '{"text": @}')
    jobs.post(steered, "/cancel")
    if post(jobs.path(job, f"/requests/{request['id']}"), '{"value": @}').is_success:
        jobs.finished(job)
    for response in made:
        if response.is_success:
            jobs.finished(response.json())
    assert jobs.http.get("/v1/jobs", params={"q": "\0", "metadata.\0": "\0"}).json()["items"] == []


def test_a_maps_answers_never_cross_owners_and_go_with_its_job(our_owners, model):
    alice, bob, labeller = our_owners.alice, our_owners.bob, Labeller(model)
    jobs = [(each, each.finished(labeller.submit(each, [1, 2]))) for each in (alice, bob, alice)]
    assert [job["rows"]["reused"] for _, job in jobs] == [0, 0, 2]
    assert tables_with(our_owners.host, jobs[0][1]["id"])
    for each, job in jobs:
        each.http.delete(each.path(job)).raise_for_status()
        eventually(lambda job=job: not tables_with(our_owners.host, job["id"]))
