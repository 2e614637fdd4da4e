"""Drives the job API of a real host that runs the test project.

with scripted_model() as model, platform(model) as jobs:
    job = jobs.finished(jobs.plan("say hello"))
"""

import contextlib
import json
import tempfile
import time
import uuid
from pathlib import Path

import httpx
from langgraph_sdk import get_sync_client

from tests.support.hosts import langgraph_dev_host, towpath_host

PROJECT = Path(__file__).parent / "project" / "langgraph.json"
FINAL = ("succeeded", "failed", "cancelled")
HOSTS = {"towpath": towpath_host, "langgraph-dev": langgraph_dev_host}


def eventually(probe, seconds=180, explain=lambda: ""):
    """Return the first truthy value of `probe()`. A long wait asks less often, and leaves the cores to the work."""
    began = time.monotonic()
    while not (value := probe()):
        waited = time.monotonic() - began
        assert waited < seconds, f"It did not happen in {seconds} s. {explain()}"
        time.sleep(min(0.05 + waited / 20, 0.25))
    return value


class Step:
    """A name in the stub's journal."""

    def __init__(self, folder):
        self.name = uuid.uuid4().hex[:10]
        self._path = Path(folder, self.name)

    def __str__(self):
        return self.name

    @property
    def pids(self):
        """The process that began it, each time."""
        return list(map(int, self._path.read_text().split())) if self._path.exists() else []

    @property
    def times(self):
        return len(self.pids)

    def begun(self, times=1):
        eventually(lambda: self.times >= times)

    def open(self):
        self._path.with_suffix(".open").touch()


class Platform:
    """Methods that take a job take its JSON or its id."""

    def __init__(self, host, journal, headers=None):
        self.host = host
        self.journal = journal
        self.http = httpx.Client(base_url=host.url, headers=headers, trust_env=False, verify=False, timeout=60)
        self.sdk = get_sync_client(url=host.url, api_key=None, headers=headers)

    def step(self):
        return Step(self.journal)

    def submit(self, prompt="A job.", **spec):
        response = self.http.post("/v1/jobs", json={"prompt": prompt, **spec})
        assert response.status_code == 202, response.text
        return response.json()

    def plan(self, *descriptions, worker="stub", synthesize=False, **spec):
        tasks = [{"worker": worker, "description": description} for description in descriptions]
        return self.submit(tasks=tasks, synthesize=synthesize, **spec)

    def path(self, job, rest=""):
        return f"/v1/jobs/{job if isinstance(job, str) else job['id']}{rest}"

    def get(self, job, rest=""):
        return self.http.get(self.path(job, rest)).raise_for_status().json()

    def post(self, job, rest, **body):
        return self.http.post(self.path(job, rest), json=body or None)

    def until(self, job, holds, seconds=180):
        def probe():
            now = self.get(job)
            assert holds(now) or now["status"] not in FINAL, f"It ended first: {json.dumps(now)}"
            return now if holds(now) else None

        return eventually(probe, seconds, lambda: json.dumps(self.get(job)) + self.host.log[-3000:])

    def finished(self, job, status="succeeded"):
        return self.until(job, lambda now: now["status"] == status)

    def asking(self, job, count=1):
        return self.until(job, lambda now: len(now["requests"]) == count)["requests"]

    def parked(self, job):
        return self.until(job, lambda now: now["timeline"][-1]["note"] == "for tasks")

    def answer(self, job, request, value):
        return self.post(job, f"/requests/{request['id']}", value=value)

    def children(self, parent):
        return self.sdk.threads.search(metadata={"parent_thread_id": parent["id"]}, limit=1000)

    def runs(self, thread):
        return self.sdk.runs.list(thread["id"], limit=1000)

    def quiet(self, *threads):
        """Wait until none of these jobs or tasks has a run going."""
        eventually(lambda: all(run["status"] not in ("pending", "running") for t in threads for run in self.runs(t)))


@contextlib.contextmanager
def platform(model, kind="towpath", *, env=None, supervisor=None, config=PROJECT, headers=None, **options):
    """`supervisor` names another graph of the project to stand as its supervisor."""
    with tempfile.TemporaryDirectory(prefix="towpath-journal-") as journal:
        if supervisor:
            project = json.loads(config.read_text())
            project["graphs"]["supervisor"] = project["graphs"][supervisor]
            config = Path(journal, "langgraph.json")
            config.write_text(json.dumps(project))
        env = {**model.env, "JOURNAL": journal, **(env or {})}
        with HOSTS[kind](config, env=env, **options) as host:
            yield Platform(host, env["JOURNAL"], headers)
