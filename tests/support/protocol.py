"""Steering the graphs of `protocol_project/steps.py`, and waiting for things to happen."""

import asyncio
import inspect
import time
from pathlib import Path

PROJECT = Path(__file__).parent / "protocol_project"


async def until(probe, seconds=180):
    """The first truthy value of `probe()`."""
    began = time.monotonic()
    while True:
        value = probe()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        waited = time.monotonic() - began
        assert waited < seconds, f"It did not happen in {seconds} s."
        await asyncio.sleep(min(0.02 + waited / 20, 0.25))


class Control:
    """A folder in which graphs note their steps and look for open gates."""

    def __init__(self, folder):
        self.folder = folder

    def plan(self, *steps):
        return {"todo": list(steps), "control": str(self.folder)}

    @property
    def journal(self):
        path = self.folder / "journal"
        return path.read_text().splitlines() if path.exists() else []

    async def reached(self, step, times=1):
        await until(lambda: self.journal.count(step) >= times)

    def open(self, name):
        (self.folder / f"open-{name}").touch()


def plan(*steps):
    return {"todo": list(steps)}


async def new_thread(client, **options):
    return (await client.threads.create(**options))["thread_id"]


async def start(client, graph, given, **options):
    """A background run on a new thread, as (thread id, run id)."""
    run = await client.runs.create(await new_thread(client), graph, input=given, **options)
    return run["thread_id"], run["run_id"]


async def status_of(client, thread_id, run_id):
    return (await client.runs.get(thread_id, run_id))["status"]


async def log_of(client, thread_id):
    return (await client.threads.get_state(thread_id))["values"].get("log", [])


async def collect(parts):
    return [part async for part in parts]
