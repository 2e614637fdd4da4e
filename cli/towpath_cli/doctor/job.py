"""One short job that delegates, wakes and delivers, which shows whether the model can do real work."""

import secrets
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from towpath import Client, Job, TowpathError
from towpath.errors import Conflict
from towpath_cli.display.formatting import doing, duration, spend
from towpath_cli.doctor.finding import Finding
from towpath_cli.errors import Failure
from towpath_cli.local_server.connection import Connection
from towpath_cli.options import ServerOptions

MAX_SECONDS = 300
LIMITS = {"max_tokens": 60_000, "max_tasks": 2, "task_retries": 0}
PROMPT = """\
This job tests delegation. Start one task for the worker {worker}, with the description "Read /inputs/ticket.txt and \
report the ticket number." Do not read the file yourself. When the task has ended, deliver the ticket number."""


def check_job(server_options: ServerOptions, url: str | None) -> Finding:
    """Without a server at `url` it starts one on an empty data folder, so that no stored job goes on and spends."""
    with tempfile.TemporaryDirectory() as folder:
        there = replace(server_options, url=url, data_dir=None if url else Path(folder))
        try:
            with Connection(there, runner=True) as connection:
                return _run(connection.client)
        except (TowpathError, Failure) as error:
            return Finding("problem", "job", f"The test job could not run. {error}")


def _run(client: Client) -> Finding:
    workers = sorted(client.workers(), key=lambda worker: (not worker.model, worker.name != "researcher"))
    if not workers:
        return Finding("problem", "job", "The supervisor has no workers, so it cannot delegate.")
    number, began = str(100_000 + secrets.randbelow(900_000)), time.monotonic()
    inputs = {"ticket.txt": f"The ticket number is {number}.\n"}
    job = client.submit(PROMPT.format(worker=workers[0].name), inputs, limits=LIMITS)
    try:
        while not (job.finished or job.requests) and time.monotonic() < began + MAX_SECONDS:
            time.sleep(0.2)
            job = job.refresh()
            if job.provider_wait and job.provider_wait.reason == "outage":
                break
    finally:
        if not job.finished:
            with suppress(Conflict):  # it has ended since
                job.cancel()
    unpriced = "" if job.usage.cost_usd is not None else ", at no known price (see TOWPATH_MODEL_PRICES)"
    took = f"It took {duration(time.monotonic() - began)} and {spend(job.usage) or 'no tokens'}"
    took += f"{unpriced}." if job.usage.tokens else "."
    if problem := _problem(job, number):
        return Finding("problem", "job", f"{problem[:450]} {took}")
    return Finding("ok", "job", f"{job.model} delegated to {job.tasks[0].worker}, was woken and delivered. {took}")


def _problem(job: Job, number: str) -> str | None:
    if job.requests:
        return "The test job stopped to ask a person, so it was cancelled."
    if not job.finished:
        return f"The test job did not end. {' '.join([job.activity, *map(doing, job.tasks)]).strip()}"
    if failed := next((task for task in job.tasks if task.status == "failed"), None):
        return f"The worker {failed.worker} failed: {failed.error}"
    if not job.result:
        return f"The test job failed: {job.error.message}" if job.error else "The test job was cancelled."
    if not job.tasks:
        return f"{job.model} started no task, though it was told to. Check that it and its server can call tools."
    if number not in job.result.text:
        who = "supervisor" if any(number in (task.result or "") for task in job.tasks) else "worker"
        return f"The {who} did not report the number in the test file. The result was: {job.result.text[:200]}"
    return None
