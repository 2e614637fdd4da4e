"""Records what a release promises, into `release/`. Run it from this checkout with the release's own interpreter:

    RELEASE_CHECKOUT/.venv/bin/python -m tests.compatibility.record RELEASE_CHECKOUT [surface client sqlite postgres]

It overwrites nothing: what is recorded is never recorded again.
"""

import io
import json
import re
import subprocess
import sys
import tarfile
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import towpath
from tests.compatibility.servers import FOR_EVER, PROJECT, RELEASE, RELEASED_CONFIG, serving
from tests.compatibility.surface import RECORDED, SECTIONS
from tests.support.documents import docx, pdf
from tests.support.services import INITDB, shared_services
from towpath_server import backup

HEADING = """\
# The public surface of Towpath 0.1.0 (commit 979c6ec), one fact a line. Made by tests/compatibility/record.py.
# Never edit it. A `required` fact may go and none may come; every other fact must stay.
"""
LIMITS = {"max_seconds": FOR_EVER, "task_seconds": FOR_EVER, "task_retries": 0}
SKILL = "---\nname: locks\ndescription: Works a lock.\n---\nClose the gates first.\n"


def surface(checkout):
    with serving(RELEASED_CONFIG) as packaged, serving(PROJECT) as project:
        given = {"checkout": checkout, "packaged_server": packaged, "project_server": project}
        sections = {name: sorted(set(facts(given.get)), key=by_subject) for name, facts in SECTIONS.items()}
    with RECORDED.open("x", encoding="utf-8") as file:
        file.write(HEADING + "".join("\n".join(["", f"[{name}]", *facts, ""]) for name, facts in sections.items()))


def by_subject(fact):
    kind, _, subject = fact.partition(" ")
    return subject, kind


def client(checkout):
    sources = sorted((checkout / "client/towpath").rglob("*.py"))
    pack("client", {str(path.relative_to(checkout / "client")): path.read_bytes() for path in sources})


def sqlite(_):
    with serving(PROJECT, hold_seconds=FOR_EVER) as server, tempfile.TemporaryDirectory() as folder:
        seen = fill_and_kill(server)
        backup(server.host.data_dir, Path(folder, "data"))
        pack("format-1-sqlite", {"seen.json": seen, "data/towpath.db": Path(folder, "data/towpath.db").read_bytes()})


def postgres(_):
    cluster = shared_services().new_cluster()
    with serving(PROJECT, hold_seconds=FOR_EVER, env=cluster) as server:
        seen = fill_and_kill(server)
    command = [Path(INITDB).resolve().with_name("pg_dump"), "--no-owner", "--no-privileges", "--inserts"]
    dump = subprocess.check_output([*command, cluster["TOWPATH_DATABASE_URL"]])
    pack("format-1-postgres", {"seen.json": seen, "dump.sql": re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dump)})


def fill_and_kill(server):
    """Returns, as JSON, the jobs' ids, the share link's path, and what the API answered for each path."""
    api = server.client
    api.put_document("memory", "AGENTS.md", "Give lengths in metres.")
    api.put_document("skills", "locks/SKILL.md", SKILL)
    documents = {
        "lease.pdf": pdf("The lease renews in March."),
        "terms/notice.docx": docx("Notice is ninety days."),
        "meter.txt": "".join(f"Reading {n} of the meter by the lock.\n" for n in range(1, 20_001)),
    }
    finished = api.submit("<<lease>>", documents, metadata={"client": "Müller"}, idempotency_key="lease").wait(90)
    assert (finished.status, len(finished.result.citations)) == ("succeeded", 3), finished
    link = finished.share(36_500 * 86_400).removeprefix(server.url)

    inputs = {"note.md": "Moor by the willow."}
    jobs = {
        name: api.submit(f"<<{name}>>", inputs, limits=LIMITS) for name in ("running", "parked", "approval", "question")
    }
    assert [jobs[name].wait(90).status for name in ("approval", "question")] == ["needs_input"] * 2
    server.eventually(lambda: {"running-2", "slow-2"} <= set(server.journal))
    server.eventually(lambda: any("GOT{" in each.text for each in api.task(*[jobs["parked"].id] * 2).transcript))
    for name in ("parked", "approval"):
        server.eventually(lambda name=name: jobs[name].refresh().timeline[-1].note == "for tasks")

    # It falls due once a year, and first just after the kill. So it is overdue whenever the store is opened.
    due = datetime.now(UTC) + timedelta(seconds=20)
    cron = f"{due.second} {due.minute} {due.hour} {due.day} {due.month} *"
    schedule = api.create_schedule(cron, "<<rota>>", {"rota.md": "Ann has the lock.", "duty.pdf": pdf("Bob is off.")})

    home = f"/v1/jobs/{finished.id}"
    paths = [home, f"{home}/receipt", f"{home}/files", f"{home}/tasks/{finished.id}", "/v1/memory", "/v1/skills"]
    paths += [f"/v1/schedules/{schedule.id}", *(f"/v1/jobs/{job.id}" for job in jobs.values())]
    answers = {path: server.get(path) for path in paths}
    server.host.kill()
    assert datetime.now(UTC) < due
    ids = {name: job.id for name, job in (jobs | {"finished": finished, "schedule": schedule}).items()}
    return json.dumps({"ids": ids, "link": link, "answers": answers}, indent=1).encode()


def pack(name, files):
    """The archive holds no owner and no time."""
    with tarfile.open(RELEASE / f"{name}.tar.xz", "x:xz") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


if __name__ == "__main__":
    release, parts = Path(sys.argv[1]).resolve(), {part.__name__: part for part in (surface, client, sqlite, postgres)}
    assert Path(towpath.__file__).is_relative_to(release), "Run this with the interpreter of the release."
    for chosen in sys.argv[2:] or parts:
        parts[chosen](release)
