"""Submits jobs while faults strike, then audits every job against the journal."""

import random
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from bench.chaos.shape import STEPS, descriptions, result_of

CONFIG = Path(__file__).with_name("langgraph.json")
PATIENCE = 120
"""A job has hung if no job at all has ended for this long, once the faults have stopped."""


@dataclass
class Report:
    jobs: int
    faults: Counter = field(default_factory=Counter)
    broken: Counter = field(default_factory=Counter)
    """Jobs that were lost, hung, failed or wrong, tasks that were doubled, and checkpointed steps that ran again."""
    steps_cut_short: int = 0
    """Steps that were in flight at a fault, and so ran again. This shows that the faults hit something."""
    seconds: float = 0


class Caller:
    """A client that tries again, on any replica, until it gets an answer."""

    def __init__(self, urls):
        self._urls = urls
        self._http = httpx.Client(trust_env=False, timeout=20)

    def __call__(self, method, path, **options):
        deadline = time.monotonic() + 3 * PATIENCE
        while time.monotonic() < deadline:
            try:
                response = self._http.request(method, random.choice(self._urls) + path, **options)
                if response.status_code != 503:
                    return response
            except httpx.TransportError:
                pass
            time.sleep(0.2)
        raise TimeoutError(f"No replica answered {method} {path}.")


def run(target, *, jobs, faults, seed=0):
    """`target` is a context manager like `embedded`. Half of the jobs are planned, and a model plans the rest."""
    chance, report, began = random.Random(seed), Report(jobs), time.monotonic()
    with tempfile.NamedTemporaryFile("r") as journal, target(CONFIG, {"CHAOS_JOURNAL": journal.name}) as system:
        call = Caller(system.urls)
        with ThreadPoolExecutor(16) as pool:
            accepted = []
            for fault in range(faults):
                calm = chance.uniform(0.5, 4)
                for number in range(fault * jobs // faults, (fault + 1) * jobs // faults):
                    accepted.append(pool.submit(submit, call, number, chance.uniform(0, calm)))
                time.sleep(calm)
                report.faults[system.strike(chance)] += 1
            ids = [future.result() for future in accepted]
        for job_id, job in wait(call, ids).items():
            report.broken.update(audit(call, job_id, job))
        report.broken["doubled jobs"] += len(threads(call, towpath_kind="job")) - jobs
        read_journal(journal, report)
    report.broken, report.seconds = +report.broken, time.monotonic() - began
    return report


def submit(call, number, delay):
    time.sleep(delay)
    body = {"prompt": f"job{number}"}
    if number % 2:
        tasks = [{"worker": "stepper", "description": each} for each in descriptions(body["prompt"])]
        body |= {"tasks": tasks, "synthesize": False}
    response = call("POST", "/v1/jobs", json=body, headers={"Idempotency-Key": body["prompt"]})
    return response.raise_for_status().json()["id"]


def wait(call, ids):
    """Each job as it ended, as it stands if it has hung, or None if it is lost."""
    found, deadline = {}, time.monotonic() + PATIENCE
    for job_id in ids:
        while (response := call("GET", f"/v1/jobs/{job_id}?wait=5")).status_code == 200:
            found[job_id] = response.json()
            if found[job_id]["finished_at"]:
                deadline = time.monotonic() + PATIENCE
            if found[job_id]["finished_at"] or time.monotonic() > deadline:
                break
        else:
            found[job_id] = None
    return found


def threads(call, **metadata):
    found = []
    while True:
        query = {"metadata": metadata, "select": ["thread_id"], "limit": 500, "offset": len(found)}
        found += (page := call("POST", "/threads/search", json=query).raise_for_status().json())
        if len(page) < 500:
            return [thread["thread_id"] for thread in found]


def audit(call, job_id, job):
    if job is None:
        return ["lost"]
    if job["status"] != "succeeded":
        print(f"{job_id} is {job['status']}: {job['activity']}")
        return ["failed" if job["finished_at"] else "hung"]
    wanted = descriptions(job["prompt"])
    children = threads(call, parent_thread_id=job_id)
    runs = [run for child in children for run in call("GET", f"/threads/{child}/runs").json()]
    if extra := max(len(runs), len(job["tasks"])) - len(wanted):
        print(f"{job_id} has {extra} runs too many: {job}", *runs, sep="\n")
    wrong = ["wrong result"] if job["result"]["text"] != "\n\n".join(map(result_of, wanted)) else []
    if wrong:
        said = call("GET", f"/threads/{job_id}/state").json()["values"].get("messages", [])
        print(f"{job_id} has a wrong result: {job}", *((each["id"], each["content"]) for each in said), sep="\n")
    return wrong + ["duplicate tasks"] * extra


def read_journal(journal, report):
    """A step is checkpointed before the next begins, so a task's steps may repeat in place but never go back."""
    begun = defaultdict(list)
    for description, thread_id, step, pid in map(str.split, journal):
        begun[description].append((thread_id, int(step), pid))
    for lines in begun.values():
        steps = [step for _, step, _ in lines]
        report.broken["duplicate tasks"] += len({thread_id for thread_id, _, _ in lines}) - 1
        report.broken["checkpointed steps repeated"] += sum(step < max(steps[: n + 1]) for n, step in enumerate(steps))
        report.broken["steps skipped"] += STEPS - len(set(steps))
        report.steps_cut_short += len(steps) - len(set(steps))
