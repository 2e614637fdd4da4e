"""Submits jobs while faults strike, then audits every job, and the journal of their steps."""

import itertools
import json
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.audit import audit, gather, plain_results, sort_runs
from bench.caller import Caller
from bench.chaos.journal import audit_journal
from bench.chaos.progress import Progress
from bench.chaos.provider import provider
from bench.chaos.shape import is_planned, tasks_of
from bench.script import spec_of
from towpath.models.job import FINAL

CONFIG = Path(__file__).with_name("langgraph.json")
PATIENCE = 120
"""A job has hung if no job at all has ended for this long, once the faults have stopped."""
LAG = 3
"""A fault waits for the jobs that were submitted more than this many faults ago to begin their steps."""


@dataclass
class Report:
    jobs: int
    faults: Counter = field(default_factory=Counter)
    broken: Counter = field(default_factory=Counter)
    """The findings of the audits, by kind."""
    steps_cut_short: int = 0
    """Steps that were in flight at a fault, and so ran again. This shows that the faults hit something."""
    calls_refused: int = 0
    """And this, that the provider's outages did."""
    steps_begun_late: int = 0
    """Tasks with a step that a paused runner began on waking, when a later attempt had already begun one."""
    retries: int = 0
    seconds: float = 0


def run(target, *, jobs, faults, seed=0):
    """`target` is a context manager like `embedded`. Half of the jobs are planned, and a model plans the rest."""
    chance, report, began = random.Random(seed), Report(jobs), time.monotonic()
    with (
        tempfile.NamedTemporaryFile("r") as journal,
        provider() as model,
        target(CONFIG, {"CHAOS_JOURNAL": journal.name, **model.env}, model) as system,
    ):
        call, progress = Caller(system.urls), Progress(journal.name)
        with ThreadPoolExecutor(16) as pool:
            accepted = []
            for fault, strike in zip(range(faults), itertools.cycle(system.faults)):
                calm = chance.uniform(0.5, 4)
                for number in range(fault * jobs // faults, (fault + 1) * jobs // faults):
                    accepted.append(pool.submit(submit, call, number, chance.uniform(0, calm)))
                time.sleep(calm)
                progress.wait_for_work(max(0, fault - LAG) * jobs // faults)
                report.faults[strike(chance)] += 1
            ids = [future.result() for future in accepted]
        for number, job in enumerate(wait(call, ids)):
            audit_job(call, number, job, report)
        report.broken["doubled job"] += len(call.threads(["thread_id"], towpath_kind="job")) - jobs
        audit_journal(journal, [task for number in range(jobs) for task in tasks_of(number)], report)
    report.broken, report.seconds, report.calls_refused = +report.broken, time.monotonic() - began, model.refused
    return report


def submit(call, number, delay):
    time.sleep(delay)
    spec = spec_of(tasks_of(number), planned=is_planned(number))
    return call.json("POST", "/v1/jobs", json=spec, headers={"Idempotency-Key": f"job{number}"})["id"]


def wait(call, ids):
    """Each job as it ended, as it stands if it has hung, or None if it is lost."""
    found, ended, deadline = [], 0, time.monotonic() + PATIENCE
    for job_id in ids:
        while (response := call("GET", f"/v1/jobs/{job_id}?wait=5")).status_code == 200:
            job = response.json()
            if not job["finished_at"] and (now_ended := count_ended(call)) > ended:
                ended, deadline = now_ended, time.monotonic() + PATIENCE
            if job["finished_at"] or time.monotonic() > deadline:
                break
        else:
            job = None
        found.append(job)
    return found


def count_ended(call):
    queries = ({"metadata": {"towpath_kind": "job", "towpath_status": status}} for status in FINAL)
    return sum(call.json("POST", "/threads/count", json=query) for query in queries)


def audit_job(call, number, job, report):
    if job is None:
        report.broken["lost"] += 1
        return
    evidence = gather(call, job)
    report.retries += sum(sort_runs(task, evidence.runs.get(task["id"], []))["retry"] for task in job["tasks"])
    if findings := audit(evidence, plain_results(tasks_of(number)), planned=is_planned(number)):
        report.broken.update(finding.kind for finding in findings)
        print(*(f"job{number}  {kind}: {detail}" for kind, detail in findings), json.dumps(asdict(evidence)), sep="\n")
