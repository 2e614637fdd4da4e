"""Jobs of format 1, as the release stored them, under today's code."""

import contextlib
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.compatibility.model import CITATIONS
from tests.compatibility.servers import RELEASE
from tests.formats.record import ENV, HERE
from tests.store.files.test_blobs import SteppedStore
from tests.support.archives import unpack
from tests.support.jobs import eventually, platform
from tests.support.model import scripted_model
from towpath_store.job_record import FORMAT
from towpath_store.job_store import JobStore
from towpath_store.namespaces import JobItem, JobKey, Part
from towpath_store.upgrade import NewerFormat


def data_dir_of(archive, folder):
    unpack(archive, folder)
    return folder / "data"


def items_in(data_dir):
    with contextlib.closing(sqlite3.connect(data_dir / "towpath.db")) as db:
        rows = db.execute("SELECT prefix, name, body FROM items").fetchall()
    return {(tuple(prefix.split(".")[:-1]), name): json.loads(body) for prefix, name, body in rows}


@pytest.fixture
def released(tmp_path):
    """The release's store, and the key of its finished job, which cites a PDF, a DOCX and a long text."""
    items = items_in(data_dir_of(RELEASE / "format-1-sqlite.tar.xz", tmp_path))
    job = json.loads((tmp_path / "seen.json").read_text())["ids"]["finished"]
    return SteppedStore(items), next(JobKey(*namespace[2:4]) for namespace, _ in items if job in namespace)


async def test_a_record_is_upgraded_as_it_is_read_and_a_newer_one_is_refused(released):
    kv, job_key = released
    before, job = dict(kv.items), JobStore(kv, job_key)
    stored = kv.items[job_key.part(Part.JOB), JobItem.RECORD]
    assert (stored["format"], (await job.record()).format, kv.items) == (1, FORMAT, before)
    stored["format"] = FORMAT + 1
    with pytest.raises(NewerFormat):
        await job.record()
    assert (await job.record(allow_newer=True)).id == job_key.job


async def test_a_follow_up_keeps_the_very_texts_that_were_cited_and_both_jobs_delete_whole(released):
    kv, job_key = released
    for value in kv.items.values():  # A mark that no extractor would make again
        if value.get("info", {}).get("path") == "inputs/lease.pdf":
            value["first"]["utf8"] = value["first"]["utf8"].replace("renews in March", "renews in March (as stored)")
    others = {key: value for key, value in kv.items.items() if job_key.job not in (*key[0], key[1])}
    old, new = JobStore(kv, job_key), JobStore(kv, job_key._replace(job="follow-up"))
    inputs = await old.files.listing("inputs")
    texts = await old.files.texts(info.path for info in inputs)
    assert "(as stored)" in texts["inputs/lease.pdf"]
    for cited in CITATIONS:
        assert cited["quote"] in texts[f"inputs/{cited['path']}"].splitlines()[cited["line"] - 1]

    await new.files.copy_from(old.files, {info.path: info.path.removeprefix("inputs/") for info in inputs})
    await old.erase()
    assert await new.files.texts(texts) == texts
    assert [(info.path, info.sha256) for info in await new.files.listing()] == [(i.path, i.sha256) for i in inputs]
    await new.erase()
    assert kv.items == others


def test_an_upgraded_server_shares_contents_and_deletes_them_with_the_last_job(tmp_path):
    data_dir, long = data_dir_of(HERE / "format-1.tar.xz", tmp_path), "A line of the log.\n" * 5000

    def copies(text):
        return sum(value.get("utf8") == text for value in items_in(data_dir).values())

    def delete(job):
        jobs.http.delete(jobs.path(job)).raise_for_status()
        eventually(lambda: not any(job["id"] in (*namespace, key) for namespace, key in items_in(data_dir)))

    with scripted_model() as model, platform(model, env=ENV, data_dir=data_dir) as jobs, ThreadPoolExecutor() as pool:
        [old] = jobs.http.get("/v1/jobs", params={"metadata.role": "finished"}).json()["items"]
        added = pool.map(lambda name: jobs.plan("say done", after=old["id"], inputs={name: long}), "abc")
        first, *rest = [jobs.finished(job) for job in added]
        last = jobs.finished(jobs.plan("say done", after=first["id"]))
        assert copies(long) == 1
        list(pool.map(delete, [old, first, *rest]))
        assert jobs.http.get(jobs.path(last, "/files/inputs/lease.md")).text == "It renews in March."
        assert jobs.http.get(jobs.path(last, "/files/inputs/a")).text == long
        delete(last)
        eventually(lambda: not any("blobs" in namespace for namespace, _ in items_in(data_dir)))
