"""Each limit refuses by name, on a server with no keys and low limits."""

import contextlib
import json
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.jobs import eventually, platform

MEGABYTE = 2**20
LIMITS = {
    "MAX_REQUEST_BYTES": 4 * MEGABYTE,
    "MAX_UPLOAD_BYTES": 8 * MEGABYTE,
    "MAX_FILE_BYTES": 3 * MEGABYTE,
    "MAX_FILES": 120,
    "MAX_LIVE_JOBS": 3,
    "MAX_OWNER_STREAMS": 2,
}
PLAN = {"prompt": "Go.", "tasks": [{"worker": "stub", "description": "say done"}], "synthesize": False}
FORM = {"content-type": "multipart/form-data; boundary=b"}
JSON = {"content-type": "application/json"}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It caps another process with prlimit.")


@pytest.fixture(scope="module")
def jobs(model):
    with platform(model, env={f"TOWPATH_{name}": value for name, value in LIMITS.items()}) as started:
        yield started


def refusal(response):
    assert response.headers["content-type"] == "application/problem+json", response.text
    return response.status_code, response.json()["detail"]


def part(disposition):
    return f"--b\r\nContent-Disposition: form-data; {disposition}\r\n\r\n".encode()


def upload(jobs, sizes):
    files = [("files", (f"{n} é.txt", str(n % 10).encode() * size)) for n, size in enumerate(sizes)]
    return jobs.http.post("/v1/jobs", data={"spec": json.dumps(PLAN)}, files=files)


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@contextlib.contextmanager
def capped(host, kind, most):
    before = resource.prlimit(host.pid, kind)
    resource.prlimit(host.pid, kind, (most, before[1]))
    try:
        yield
    finally:
        resource.prlimit(host.pid, kind, before)


def memory(host, field):
    return int(Path(f"/proc/{host.pid}/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024


@pytest.mark.parametrize(
    ("spec", "status", "named"),
    [
        ({"inputs": {"a": "x" * 5 * MEGABYTE}}, 413, "TOWPATH_MAX_REQUEST_BYTES"),
        ({"inputs": {"a": "é" * 1_600_000}}, 413, "TOWPATH_MAX_FILE_BYTES"),
        ({"inputs": {str(n): "" for n in range(121)}}, 413, "TOWPATH_MAX_FILES"),
        ({"metadata": {"a": "x" * 70_000}}, 413, "TOWPATH_MAX_METADATA_BYTES"),
        ({"metadata": {"a": nested(63)}}, 422, "TOWPATH_MAX_JOB_JSON_DEPTH"),
        ({"metadata": {"a": [[]] * 600_000}}, 413, "objects and arrays"),
        ({"output_schema": {"description": "x" * 300_000}}, 413, "TOWPATH_MAX_SCHEMA_BYTES"),
        ({"output_schema": {"items": {"$ref": "https://schemas.invalid/a"}}}, 422, "$ref"),
        ({"output_schema": {"items": {"$ref": "#/$defs/none"}}}, 422, "points at nothing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_job_past_a_limit_is_refused_however_it_comes(jobs, spec, status, named):
    for path, body in (("/v1/jobs", PLAN | spec), ("/v1/schedules", {"cron": "0 0 1 1 *", "job": PLAN | spec})):
        got, detail = refusal(jobs.http.post(path, json=body))
        assert (got, named in detail) == (status, True), detail


def test_a_job_just_within_the_limits_runs(jobs):
    schema = {"$defs": {"n": {"type": "number"}}, "anyOf": [{"$ref": "#/$defs/n"}, True]}
    schema |= {"$schema": "http://json-schema.org/draft-07/schema#", "dependencies": {"a": {}, "b": ["a"]}}
    job = jobs.submit(**PLAN, metadata={"deep": nested(62)}, inputs={"a.json": "[{" * 600_000})
    assert jobs.finished(job)["metadata"] == {"deep": nested(62)}
    jobs.post(jobs.submit(output_schema=schema), "/cancel")


@pytest.mark.parametrize(
    ("sizes", "named"),
    [([3 * MEGABYTE + 1], "MAX_FILE_BYTES"), ([3 * MEGABYTE] * 3, "MAX_UPLOAD_BYTES"), ([1] * 121, "MAX_FILES")],
    ids=["file", "sum", "count"],
)
def test_an_upload_past_a_limit_is_refused(jobs, sizes, named):
    status, detail = refusal(upload(jobs, sizes))
    assert (status, named in detail) == (413, True), detail


@on_linux
def test_many_files_need_few_descriptors_and_come_back_whole(jobs):
    sizes = [0, 3 * MEGABYTE, *range(118)]
    with capped(jobs.host, resource.RLIMIT_NOFILE, len(list(Path(f"/proc/{jobs.host.pid}/fd").iterdir())) + 40):
        job = jobs.finished(upload(jobs, sizes).raise_for_status().json())
    for n in (0, 1, 2, 119):
        assert jobs.http.get(jobs.path(job, f"/files/inputs/{n} é.txt")).content == str(n % 10).encode() * sizes[n]


@on_linux
@pytest.mark.parametrize(
    ("path", "headers", "opening"),
    [
        ("/v1/jobs", JSON, b'{"prompt": "'),
        ("/v1/schedules", JSON, b'{"cron": "'),
        ("/v1/mcp", JSON | {"accept": "application/json, text/event-stream"}, b'{"method": "'),
        ("/v1/jobs", FORM, part('name="spec"')),
        ("/v1/jobs", FORM, part('name="files"; filename="a"')),
    ],
    ids=["job", "schedule", "mcp", "field", "file"],
)
def test_a_body_with_no_length_is_refused_under_a_memory_cap(jobs, path, headers, opening):
    jobs.http.post(path, headers=headers, content=b"{}")  # so that whatever it imports is loaded
    body = [opening, *[b"x" * MEGABYTE] * 300]
    before = memory(jobs.host, "VmHWM")
    with capped(jobs.host, resource.RLIMIT_DATA, memory(jobs.host, "VmData") + 128 * MEGABYTE):
        status, detail = refusal(jobs.http.post(path, headers=headers, content=iter(body)))
    assert (status, "TOWPATH_MAX_" in detail) == (413, True)
    assert memory(jobs.host, "VmHWM") - before < 64 * MEGABYTE


@pytest.mark.parametrize(
    "body",
    [b"", b"junk", part('name="spec"') + b"{", part('name="spec"') + b"\xff\r\n--b--", b"--b\r\n" + b"x" * 100_000],
    ids=["empty", "junk", "cut short", "not text", "endless header"],
)
def test_a_broken_form_is_refused(jobs, body):
    assert refusal(jobs.http.post("/v1/jobs", headers=FORM, content=body))[0] == 422


def test_live_jobs_are_counted_and_a_replay_is_not_a_new_one(jobs):
    def submit(key):
        body = PLAN | {"tasks": [{"worker": "stub", "description": "ask Well?"}]}
        return jobs.http.post("/v1/jobs", json=body, headers={"Idempotency-Key": str(key)})

    with ThreadPoolExecutor(8) as pool:
        taken = {key: each.json() for key, each in enumerate(pool.map(submit, range(8))) if each.status_code == 202}
    assert 1 <= len(taken) <= 3
    taken |= {key: submit(key).raise_for_status().json() for key in range(10, 13 - len(taken))}
    assert "TOWPATH_MAX_LIVE_JOBS" in refusal(submit("more"))[1]
    key, first = taken.popitem()
    assert submit(key).json()["id"] == first["id"]
    jobs.post(first, "/cancel")
    taken["more"] = submit("more").raise_for_status().json()
    assert refusal(jobs.post(first, "/retry"))[0] == 429
    for job in taken.values():
        jobs.post(job, "/cancel")


def test_streams_and_long_polls_share_their_places_and_give_them_back(jobs):
    job = jobs.plan(f"wait {jobs.step()}")
    events = jobs.path(job, "/events")
    with jobs.http.stream("GET", events), jobs.http.stream("GET", events):
        for path in (events, jobs.path(job, "?wait=20")):
            assert "TOWPATH_MAX_OWNER_STREAMS" in refusal(jobs.http.get(path))[1]
        assert jobs.get(job)["id"] == job["id"]
    eventually(lambda: jobs.http.get(jobs.path(job, "?wait=0.01")).status_code == 200)
    jobs.post(job, "/cancel")


@pytest.mark.parametrize(
    "sent", [{"Sec-Fetch-Site": "cross-site"}, {"Origin": "https://other.invalid"}, {"Origin": "null"}]
)
def test_another_site_cannot_submit_to_a_server_with_no_keys(jobs, sent):
    assert jobs.http.post("/v1/jobs", content=json.dumps(PLAN), headers=sent | {"x-api-key": "any"}).status_code == 403


def test_with_no_keys_the_store_is_as_the_sdk_leaves_it(jobs):
    jobs.sdk.store.put_item(["notes"], "one", {"n": 1})
    assert jobs.sdk.store.get_item(["notes"], "one")["namespace"] == ["notes"]
    assert jobs.http.put("/store/items", json={"namespace": ["towpath"], "key": "k", "value": {}}).status_code == 403
