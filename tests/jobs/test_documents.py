"""A job reads its documents after it is accepted, and before any agent starts."""

import io
import json
import os
import resource
import shutil
import sys
import zipfile
from pathlib import Path

import psutil
import pytest

from tests.store.reading.samples import drawn, pdf, saved, scan, zipped
from tests.support.documents import docx, mail, xlsx
from tests.support.jobs import eventually, platform
from tests.support.maps import LABEL, reply
from tests.support.model import say, use
from towpath import Client, Conflict, Invalid

WAIT = 180
LEASE = pdf(drawn(72, 700, "The first page."), drawn(72, 700, "The lease renews yearly."))
DOCUMENTS = {"a.pdf": LEASE, "b.docx": docx("Notice is ninety days."), "c.xlsx": xlsx(["Rent", 950])}
SAY = {"tasks": [{"worker": "stub", "description": "say done"}], "synthesize": False}


def client_of(jobs):
    return Client(jobs.host.url, retries=0)


def texts_of(job):
    return {each.path: job.read_text(each.path) for each in job.files() if each.path.startswith("inputs/")}


def test_planned_tasks_start_with_members_and_attachments_read_and_can_cite_them(jobs, model):
    path, quote = "post.zip.files/m.eml.files/lease.pdf", "The lease renews yearly."
    cite = use("submit_result", text="It renews.", citations=[{"path": path, "line": 4, "quote": quote}])
    script = model.script(lambda call: cite if "submit_result" in call.tools else say("Read."), strict=False)
    inputs = {"post.zip": zipped({"m.eml": mail("See attached.", {"lease.pdf": LEASE}), "x.pdf": "no", "y.pdf": "no"})}

    accepted = client_of(jobs).submit(script.marker, inputs, each="researcher")
    assert (accepted.status, accepted.activity, accepted.tasks) == ("queued", "Reading the inputs.", [])
    job = accepted.wait(WAIT)

    assert job.status == "succeeded", job.error
    assert [task.inputs[0].rpartition("/")[2] for task in job.tasks] == ["m.eml", "lease.pdf", "x.pdf", "y.pdf"]
    assert [(each.path, each.line) for each in job.result.citations] == [(path, 4)]
    [warning] = job.warnings
    assert warning.startswith("post.zip.files/x.pdf, post.zip.files/y.pdf: Its content is not PDF")
    workers = [call.text for call in script.calls if "submit_result" not in call.tools]
    assert (len(workers), sum(quote in text for text in workers)) == (4, 1)
    assert sum("Its content is not PDF" in text for text in workers) == 2
    assert warning in script.calls[-1].text
    assert job.read_text(path).page_starts == [1, 3]


@pytest.mark.embedded
def test_a_task_may_name_a_member_or_its_archive_and_a_missing_member_fails_the_job(ours):
    inputs = {"a.zip": zipped({"x.txt": "x", "y.txt": "y"})}

    def run(*shares, **options):
        tasks = [{"worker": "stub", "description": "say done", "inputs": [share]} for share in shares]
        return client_of(ours).submit("Go.", inputs, tasks=tasks, synthesize=False, **options).wait(WAIT)

    shares = [task.inputs for task in run("a.zip", "a.zip.files/y.txt").tasks]
    assert shares == [["a.zip.files/x.txt", "a.zip.files/y.txt"], ["a.zip.files/y.txt"]]
    assert "'a.zip.files/z.txt', which is not among" in run("a.zip.files/z.txt").error.message
    with pytest.raises(Invalid, match="not among"):
        run("b.zip.files/x.txt")

    job = (
        client_of(ours).submit("say done", inputs, each="finder", synthesize=False, limits={"max_tasks": 1}).wait(WAIT)
    )
    assert (job.error.code, job.error.limit) == ("budget_exceeded", "max_tasks")
    assert len(job.retry(limits={"max_tasks": 2}).wait(WAIT).tasks) == 2


@pytest.mark.parametrize(
    ("inputs", "worker"),
    [({"a.bin": b"\xde\xad"}, "finder"), ({"a.zip": zipped({"a.pdf": "no"})}, "stub")],
    ids=["bin", "zip"],
)
def test_a_job_none_of_whose_inputs_can_be_read_fails_and_says_why(ours, inputs, worker):
    tasks = [{"worker": worker, "description": "say done"}]
    job = client_of(ours).submit("Go.", inputs, tasks=tasks, synthesize=False).wait(WAIT)
    assert (job.status, job.error.code, job.tasks) == ("failed", "unreadable_inputs", [])
    assert job.error.message == f"None of the inputs could be read. {job.warnings[0]}"
    job.delete()
    eventually(lambda: ours.sdk.threads.search(ids=[job.id]) == [])


@pytest.mark.parametrize("worker", ["coder", "researcher", "stub"], ids=["commands", "own-tools", "plain-graph"])
@pytest.mark.embedded
def test_a_file_with_no_text_goes_to_a_worker_that_can_open_it(ours, model, worker):
    task, item = model.script(say("Done.")), model.script(reply(label="odd"))
    client, inputs = client_of(ours), {"a.dat": bytes(range(256))}
    description = "say Done." if worker == "stub" else task.marker
    job = client.submit("Go.", inputs, tasks=[{"worker": worker, "description": description}], synthesize=False)
    assert job.wait(WAIT).result.text == "Done."
    if worker == "coder":
        table = client.submit(item.marker, inputs, map={"schema": LABEL, "worker": worker}).wait(WAIT)
        assert (table.outcome, table.rows.done) == ("complete", 1)


def test_a_scheduled_job_gives_what_a_submitted_one_gives(jobs):
    client, inputs = client_of(jobs), DOCUMENTS | {"d.txt": "Café crème\r\n".encode("utf-16"), "e.md": "Plain."}
    options = {"each": "finder", "synthesize": False}
    schedule = client.create_schedule("* * * * * *", "lease notice rent", inputs, **options)
    started = eventually(lambda: client.schedule(schedule.id).last_run)
    client.delete_schedule(schedule.id)
    scheduled, submitted = (
        client.wait(started.job_id, WAIT),
        client.submit("lease notice rent", inputs, **options).wait(WAIT),
    )

    assert [each.path for each in schedule.files] == [*DOCUMENTS, "d.txt"]
    assert schedule.job.inputs == {"d.txt": "Café crème\n", "e.md": "Plain."}
    assert (scheduled.result, scheduled.warnings) == (submitted.result, [])
    assert {each.path for each in scheduled.result.citations} == set(DOCUMENTS)
    assert texts_of(scheduled) == texts_of(submitted)
    assert scheduled.receipt().inputs == submitted.receipt().inputs
    assert scheduled.read_file("inputs/a.pdf") == LEASE


@pytest.mark.embedded
def test_a_schedule_that_was_given_a_documents_text_reads_it_as_text(ours):
    client, body = (
        client_of(ours),
        {"cron": "* * * * * *", "job": {"prompt": "Go.", "inputs": {"a.pdf": "Text."}, **SAY}},
    )
    schedule = ours.http.post("/v1/schedules", json=body).json()
    started = eventually(lambda: client.schedule(schedule["id"]).last_run)
    client.delete_schedule(schedule["id"])
    assert "folders" not in schedule["job"]
    assert client.wait(started.job_id, WAIT).read_text("a.pdf").text == "Text."


@pytest.mark.embedded
def test_a_follow_up_keeps_the_users_own_previous_and_drops_a_replaced_archives_members(ours):
    client, own = client_of(ours), {"previous/result.md": "Mine.", "previous/2023.txt": "Old."}
    job = client.submit("Go.", own | {"a.zip": zipped({"old.txt": "x"})}, **SAY).wait(WAIT)
    for inputs in ({"a.zip": zipped({"new.txt": "x"})}, {}):
        job = client.submit("Again.", inputs, after=job.id, **SAY).wait(WAIT)
        texts = {path.removeprefix("inputs/"): each.text for path, each in texts_of(job).items()}
        assert texts == own | {"previous-2/result.md": "done", "a.zip": "[File: new.txt]\n", "a.zip.files/new.txt": "x"}


class Site:
    """A server with a folder, and a Tesseract that notes each call and waits until it is let through."""

    def __init__(self, folder):
        self.folder, self.gate, self._calls = folder / "shared", folder / "open", folder / "calls"
        self.folder.mkdir()
        self._calls.touch()
        (program := folder / "tesseract").write_text(
            f"#!/bin/sh\necho >> {self._calls}\nuntil [ -e {self.gate} ]; do sleep 0.05; done\n"
            f'exec {shutil.which("tesseract")} "$@"\n'
        )
        program.chmod(0o755)
        self.env = {"PATH": f"{folder}:{os.environ['PATH']}", "TOWPATH_FOLDERS": f"shared={self.folder}"}

    @property
    def calls(self):
        return len(self._calls.read_text())


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    with platform(model, env=site.env) as site.jobs:
        site.client = client_of(site.jobs)
        yield site


@pytest.fixture
def site(server):
    shutil.rmtree(server.folder)
    server.folder.mkdir()
    server.gate.unlink(missing_ok=True)
    return server


def png(text):
    return saved(scan(text).save, "PNG")


@pytest.mark.skipif(not shutil.which("tesseract") and not os.environ.get("CI"), reason="Tesseract is not installed")
@pytest.mark.embedded
def test_reading_shows_its_progress_and_goes_on_after_kill_9_with_the_folder_as_it_was(site):
    before = site.calls
    site.gate.touch()
    site.client.submit("Go.", {"seen.png": png("Read before")}, **SAY).wait(WAIT)
    site.gate.unlink()
    for name, content in {"a.pdf": LEASE, "b.png": png("Read before"), "c.png": png("Mooring fee")}.items():
        (site.folder / name).write_bytes(content)
    job = site.client.submit("Go.", folders=["shared"], **SAY)
    site.jobs.until(job.id, lambda now: now["activity"] == "Reading the inputs: 2 of 3 files.")
    assert "Files read</dt><dd>2<small> / 3" in site.jobs.http.get(f"/jobs/{job.id}").text
    with pytest.raises(Conflict, match="yet"):
        job.read_text("shared/c.png")
    eventually(lambda: site.calls == before + 2)

    (site.folder / "a.pdf").unlink()
    site.jobs.host.restart()
    site.gate.touch()

    job = job.wait(WAIT)
    assert (job.status, job.reading, job.warnings, len(job.tasks)) == ("succeeded", None, [], 1)
    assert job.read_text("shared/c.png").text == "[Page 1, OCR]\nMooring fee\n"
    assert job.read_file("inputs/shared/a.pdf") == LEASE
    assert site.calls == before + 3


@pytest.mark.embedded
def test_slow_scans_hold_up_no_other_job_and_end_with_their_own(site):
    def stored():
        return site.jobs.sdk.store.search_items(["towpath", "blobs"], limit=10_000)["items"]

    def waiting():
        started = set(psutil.Process(site.jobs.host.pid).children(True))
        return [each for each in psutil.process_iter(["name"]) if each in started and each.info["name"] == "tesseract"]

    before = len(stored())
    job = site.client.submit("Go.", {f"{n}.png": png(f"Scan {n}") for n in range(8)}, **SAY)
    eventually(waiting)
    other = site.client.submit("Go.", {"a.docx": docx("Quick.")}, **SAY).wait(WAIT)
    assert other.status == "succeeded"

    job.cancel()
    eventually(lambda: not waiting())
    job.retry()
    eventually(waiting)
    job.delete()
    other.delete()
    eventually(lambda: not waiting() and len(stored()) == before)


@pytest.mark.embedded
def test_a_folder_is_taken_as_it_is_when_each_job_starts_and_no_link_leads_out_of_it(site, tmp_path):
    job = site.client.submit("lease", folders=["shared"], each="finder", synthesize=False).wait(WAIT)
    assert job.error.message == "None of the inputs could be read. The folder 'shared' has no files to take."

    (tmp_path / "secret.txt").write_text("The lease is secret.")
    (site.folder / "a.pdf").write_bytes(LEASE)
    (site.folder / "same.pdf").symlink_to("a.pdf")
    (site.folder / "file.txt").symlink_to(tmp_path / "secret.txt")
    (site.folder / "folder").symlink_to(tmp_path)
    os.mkfifo(site.folder / "pipe")
    job = job.retry().wait(WAIT)

    assert [task.inputs for task in job.tasks] == [["shared/a.pdf"], ["shared/same.pdf"]]
    assert job.warnings == [
        "Left out (symlinks that leave the folder): shared/file.txt, shared/folder.",
        "Left out (not regular files): shared/pipe.",
    ]
    form = {"prompt": "lease", "each": "stub", "folder-shared": "shared"}
    assert 'name="folder-shared"' in site.jobs.http.get("/jobs/new").text
    posted = site.jobs.http.post("/jobs", data=form).headers["location"].rpartition("/")[2]
    assert site.jobs.until(posted, lambda now: now["warnings"])["warnings"] == job.warnings
    with pytest.raises(Invalid, match=r"no folder named 'other'\. Those in TOWPATH_FOLDERS are: shared"):
        site.client.submit("Go.", folders=["other"], **SAY)
    with pytest.raises(Invalid, match="would lie in the folder"):
        site.client.create_schedule("@daily", "Go.", {"shared/b.txt": "Mine."}, folders=["shared"], **SAY)


def zeros(megabytes):
    archive = zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("zeros", "w") as member:
        for _ in range(megabytes):
            member.write(bytes(2**20))
    return stream.getvalue()


def far_cell():
    """A workbook of two cells, which is billions of cells as a table."""
    with zipfile.ZipFile(io.BytesIO(xlsx())) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    row = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    return zipped({name: part.replace(b"</sheetData>", row) for name, part in parts.items()})


def megabytes(process, field):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition(f"{field}:")[2].split()[0]) // 1024


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.embedded
def test_oversized_nested_and_expanding_files_are_refused_under_a_memory_cap_while_other_jobs_go_on(site):
    nested = b"At the bottom."
    for _ in range(40):
        nested = zipped({"n.zip": nested})
    hostile = {
        "big.pdf": LEASE.ljust(65 * 2**20),
        "nested.zip": nested,
        "deep.ipynb": b"[" * 200_000,
        "bomb.zip": zeros(300),
        "wide.xlsx": far_cell(),
    }
    server = psutil.Process(site.jobs.host.pid)
    limits = server.rlimit(resource.RLIMIT_DATA)
    # The cap counts what threads and libraries reserve and never touch, so the resident peak is checked too.
    server.rlimit(resource.RLIMIT_DATA, ((megabytes(server, "VmData") + 768) * 2**20, limits[1]))
    peak = megabytes(server, "VmHWM")
    try:
        job = site.client.submit("Go.", hostile | {"good.pdf": LEASE}, **SAY)
        neighbour = site.client.submit("Go.", DOCUMENTS, **SAY).wait(WAIT)
        job = job.wait(WAIT)
    finally:
        server.rlimit(resource.RLIMIT_DATA, limits)

    assert (neighbour.status, neighbour.warnings, job.status) == ("succeeded", [], "succeeded")
    said = json.dumps(job.warnings)
    assert all(name in said for name in hostile), said
    assert all(cause in said for cause in ("larger than 64 MiB", "at most 4 archives", "more than 256 MiB")), said
    assert "renews yearly" in job.read_text("good.pdf").text
    assert megabytes(server, "VmHWM") - peak < 250
    assert "MemoryError" not in site.jobs.host.log
