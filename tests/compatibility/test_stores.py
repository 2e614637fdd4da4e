"""Stores that the release wrote, and was killed over, open whole. Their unfinished jobs finish."""

import hashlib
import json

import httpx
import psycopg
import pytest

from tests.compatibility.model import CITATIONS
from tests.compatibility.servers import APPROVE, OTHER_KEY, PROJECT, RELEASE, serving
from tests.support.archives import unpack
from tests.support.services import shared_services
from towpath import Client, NotFound


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def store(request, tmp_path_factory):
    """Today's server on the store. `ids`, `link` and `answers` are as the release gave them."""
    folder, env = tmp_path_factory.mktemp(request.param), {}
    unpack(RELEASE / f"format-1-{request.param}.tar.xz", folder)
    if request.param == "postgres":
        env = shared_services().new_cluster()
        with psycopg.connect(env["TOWPATH_DATABASE_URL"]) as connection:
            connection.execute((folder / "dump.sql").read_bytes())
    with serving(PROJECT, env=env, data_dir=folder / "data") as server:
        vars(server).update(json.loads((folder / "seen.json").read_text()))
        yield server


def as_far_as(old, new):
    """`new` without the keys that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def assert_as_released(store, path, *, only=None, but=()):
    old = {key: value for key, value in store.answers[path].items() if key in (only or [key]) and key not in but}
    assert as_far_as(old, store.get(path)) == old


def digest(value):
    return hashlib.sha256(
        json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
    ).hexdigest()


def succeeded(store, name):
    job = store.eventually(lambda: (now := store.client.get(store.ids[name])).finished and now)
    assert job.status == "succeeded", job
    assert job.receipt().result == job.result
    kept = ("id", "prompt", "created_at", "limits")
    assert_as_released(store, f"/v1/jobs/{job.id}", only=kept)
    before = store.answers[f"/v1/jobs/{job.id}"]["tasks"]
    assert [(task.id, task.status, task.attempts) for task in job.tasks] == [(t["id"], "succeeded", 1) for t in before]
    return job


def test_the_finished_job_reads_as_it_did(store):
    job = store.ids["finished"]
    assert_as_released(store, f"/v1/jobs/{job}", but=("url", "revision", "activity"))
    assert_as_released(store, f"/v1/jobs/{job}/tasks/{job}", only=("result", "transcript", "usage", "timeline"))
    assert_as_released(store, f"/v1/jobs/{job}/files")
    for file in store.answers[f"/v1/jobs/{job}/files"]["items"]:
        assert hashlib.sha256(store.client.read_file(job, file["path"])).hexdigest() == file["sha256"]
    assert [each.id for each in store.client.list_jobs(metadata={"client": "Müller"}).items] == [job]


def test_the_receipt_verifies(store):
    job = store.ids["finished"]
    assert_as_released(store, f"/v1/jobs/{job}/receipt")
    receipt = store.get(f"/v1/jobs/{job}/receipt")
    assert digest(receipt["result"]) == receipt["result_sha256"]
    assert digest({key: receipt[key] for key in ("result_sha256", "inputs", "outputs")}) == receipt["digest"]
    files = receipt["inputs"] | receipt["outputs"]
    assert {"inputs/lease.pdf", "inputs/terms/notice.docx", "inputs/meter.txt", "outputs/report.md"} <= set(files)
    assert {path: hashlib.sha256(store.client.read_file(job, path)).hexdigest() for path in files} == files


def test_a_follow_up_can_cite_the_stored_documents_and_leaves_them_when_it_goes(store):
    job = store.client.submit("<<lease>>", after=store.ids["finished"]).wait(90)
    assert job.status == "succeeded", job
    assert [(each.path, each.line) for each in job.result.citations] == [(c["path"], c["line"]) for c in CITATIONS]
    job.delete()
    assert store.client.read_file(store.ids["finished"], "inputs/meter.txt").count(b"\n") == 20_000


def test_the_jobs_are_still_their_owners_alone(store):
    listed = {each.id for each in store.client.list_jobs().items}
    assert listed >= {job for name, job in store.ids.items() if name != "schedule"}
    with Client(store.url, OTHER_KEY) as other:
        assert (other.list_jobs().items, other.schedules(), other.documents("memory")) == ([], [], [])
        with pytest.raises(NotFound):
            other.read_file(store.ids["finished"], "inputs/lease.pdf")


def test_an_idempotency_key_still_gives_its_job(store):
    job = store.client.get(store.ids["finished"])
    inputs = {path: job.read_file(f"inputs/{path}") for path in ("lease.pdf", "terms/notice.docx", "meter.txt")}
    assert store.client.submit("<<lease>>", inputs, metadata=job.metadata, idempotency_key="lease").id == job.id


def test_the_share_link_opens_with_no_key(store):
    page = httpx.get(store.url + store.link, trust_env=False, timeout=60)
    assert (page.status_code, "In März." in page.text) == (200, True)


def test_memory_and_skills_read_as_they_did(store):
    assert_as_released(store, "/v1/memory")
    assert_as_released(store, "/v1/skills")


def test_the_overdue_schedule_fires_once_with_its_files_the_memory_and_the_skill(store):
    schedule = store.ids["schedule"]
    assert_as_released(store, f"/v1/schedules/{schedule}", but=("next_run_at", "last_run", "description"))
    run = store.eventually(lambda: store.client.schedule(schedule).last_run)
    job = store.client.wait(run.job_id, 90)
    assert job.status == "succeeded", job
    assert [text for text in ("Ann has the lock.", "in metres.", "gates first.") if text not in job.result.text] == []
    assert b"Bob is off." in job.read_file("inputs/duty.pdf")
    assert [each.id for each in store.client.list_jobs(metadata={"schedule_id": schedule}).items] == [job.id]


def test_the_killed_supervisor_repeats_only_the_step_that_it_was_in(store):
    assert succeeded(store, "running").result.text == "GOT{logged running-1 held running-2}"
    assert [name for name in store.journal if name.startswith("running")] == ["running-2"]


def test_the_parked_job_hears_from_its_killed_worker_and_keeps_its_finished_task(store):
    text = succeeded(store, "parked").result.text
    assert text.startswith("GOT{logged quick-1} GOT{logged slow-1 held slow-2 ")
    assert "by the willow" in text
    assert [name for name in store.journal if name.startswith(("quick", "slow"))] == ["slow-2"]


@pytest.mark.parametrize(
    ("name", "answer", "text"),
    [("approval", APPROVE, "GOT{logged published}"), ("question", 1999, "GOT{answered 1999}")],
    ids=["approval", "question"],
)
def test_an_open_request_is_answered_by_its_old_id(store, name, answer, text):
    path = f"/v1/jobs/{store.ids[name]}"
    assert_as_released(store, path, only=("status", "requests"))
    published = store.journal.count("published")
    store.client.answer(store.ids[name], store.answers[path]["requests"][0]["id"], answer)
    assert succeeded(store, name).result.text == text
    assert store.journal.count("published") == published + (name == "approval")
