"""The job API's manners: refusals, lists, caching and events."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.hosts import ROOT
from tests.support.jobs import platform
from tests.support.model import say

TASK = {"worker": "stub", "description": "say hi"}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"prompt": " \n"}, "prompt: must not be empty"),
        ({"prompt": "Go.", "promt": 1}, "promt: is not a known key"),
        ({"prompt": "Go.", "tasks": [{**TASK, "worker": "ghost"}]}, "no worker named 'ghost'"),
        ({"prompt": "Go.", "tasks": [{**TASK, "worker": "unlisted"}]}, "no graph named 'unlisted'"),
        ({"prompt": "Go.", "inputs": {"../a": "x"}}, "must not contain '..'"),
        ({"prompt": "Go.", "inputs": {"/etc/a": "x"}}, "must be relative"),
        ({"prompt": "Go.", "inputs": {"a": "x", "./a": "y"}}, "more than once"),
        ({"prompt": "Go.", "tasks": [{**TASK, "inputs": ["gone.md"]}]}, "gone.md"),
        ({"prompt": "Go.", "each": "finder"}, "no input files"),
        ({"prompt": "Go.", "tasks": [TASK] * 3, "limits": {"max_tasks": 2}}, "max_tasks"),
        ({"prompt": "Go.", "limits": {"max_tokens": 0}}, "limits.max_tokens"),
        ({"prompt": "Go.", "output_schema": {"type": "thing"}}, "not a valid JSON Schema"),
        ({"prompt": "Go.", "after": "nothing"}, "`after` names no job"),
        ({"prompt": "Go.", "model": "openai:another"}, "sets its own models"),
    ],
)
@pytest.mark.embedded
def test_bad_input_gets_a_problem_document_that_names_the_cause(ours, body, cause):
    mark = uuid.uuid4().hex
    response = ours.http.post("/v1/jobs", json={**body, "metadata": {"mark": mark}})
    assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
    assert cause in response.json()["detail"]
    assert ours.http.get("/v1/jobs", params={"metadata.mark": mark}).json()["items"] == []


def test_a_wrong_method_gets_a_problem_document(ours):
    response = ours.http.put("/v1/jobs/abcd")
    assert (response.status_code, response.headers["content-type"]) == (405, "application/problem+json")


def test_an_unknown_job_is_a_404_problem(jobs):
    for job_id in (uuid.uuid4(), "x.y"):
        response = jobs.http.get(f"/v1/jobs/{job_id}")
        assert (response.status_code, response.json()["status"]) == (404, 404)


def test_lists_filter_and_page_without_repeats_while_jobs_arrive(jobs):
    batch = uuid.uuid4().hex

    def submit(n, work="say hi"):
        return jobs.plan(work, prompt=f"Survey the {'Weir' if n % 2 else 'bridge'}.", metadata={"batch": batch, "n": n})

    def ids(**params):
        page = jobs.http.get("/v1/jobs", params={"metadata.batch": batch, **params}).raise_for_status().json()
        return [item["id"] for item in page["items"]], page["next"]

    made = [submit(n)["id"] for n in range(5)]
    first, cursor = ids(limit=2)
    jobs.post(late := submit(6, f"wait {jobs.step()}"), "/cancel").raise_for_status()
    second, cursor = ids(limit=2, cursor=cursor)
    third, cursor = ids(limit=2, cursor=cursor)
    assert (first + second + third, cursor) == (made[::-1], None)
    assert ids(q="weir survey")[0] == [made[3], made[1]]
    assert ids(q=made[2][:8])[0] == ids(**{"metadata.n": 2})[0] == [made[2]]
    assert ids(status="cancelled")[0] == [late["id"]]
    assert jobs.http.get("/v1/jobs", params={"cursor": "junk"}).status_code == 422


def test_etags_long_polls_and_resumable_events(jobs):
    def events(**headers):
        with jobs.http.stream("GET", jobs.path(job, "/events"), headers=headers) as stream:
            lines = list(stream.iter_lines())
        return [[line.partition(": ")[2] for line in lines if line.startswith(field)] for field in ("id:", "data:")]

    job = jobs.plan("ask Ready?")
    assert jobs.get(job, "?wait=50")["status"] == "needs_input"
    [request] = jobs.parked(job)["requests"]
    known = {"If-None-Match": jobs.http.get(jobs.path(job)).headers["etag"]}
    assert jobs.http.get(jobs.path(job, "?wait=0.3"), headers=known).status_code == 304

    with ThreadPoolExecutor() as pool:
        polled = pool.submit(jobs.http.get, jobs.path(job, "?wait=50"), headers=known)
        followed = pool.submit(events, **{"Last-Event-ID": known["If-None-Match"].strip('"')})
        jobs.answer(job, request, "yes")
    assert polled.result().json()["requests"] == []
    revisions, bodies = followed.result()
    assert [int(each) for each in revisions] == sorted({json.loads(body)["revision"] for body in bodies})
    assert int(revisions[0]) > int(known["If-None-Match"].strip('"'))
    assert json.loads(bodies[-1])["status"] == "succeeded"
    assert events(**{"Last-Event-ID": revisions[-1]}) == [[], []]


@pytest.mark.embedded
def test_the_packaged_project_with_no_model(model):
    with platform(model, config=ROOT / "langgraph.json", env={"TOWPATH_MODEL": ""}) as jobs:

        def refusal(**body):
            response = jobs.http.post("/v1/jobs", json={"prompt": "Go.", "inputs": {"a.md": "Text."}, **body})
            assert response.status_code == 422
            return response.json()["detail"]

        inputs = {f"{n}.md": f"Filler number {n}." for n in range(20)} | {
            "boats.md": "Narrowboats are seven feet wide."
        }
        done = jobs.finished(jobs.submit("How wide is a narrowboat?", inputs=inputs))
        assert (done["model"], len(done["tasks"]), done["result"]["citations"][0]["path"]) == (None, 8, "boats.md")
        assert "TOWPATH_MODEL" in refusal(each="researcher")
        assert "TOWPATH_MODEL" in refusal(inputs={})
        assert "TOWPATH_MODEL" in refusal(rubric=["Is right"])
        assert "no price is known" in refusal(model="homemade-3b", limits={"max_cost_usd": 1})

        script = model.script(lambda call: say(f"I am {call.body['model']}."))
        done = jobs.finished(jobs.submit(script.marker, model="homemade-3b"))
        assert (done["result"]["text"], done["usage"]["cost_usd"]) == ("I am homemade-3b.", None)
