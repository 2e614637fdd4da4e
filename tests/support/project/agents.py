"""The graphs of the test project."""

import asyncio
import os

from deepagents import create_deep_agent
from langgraph.types import interrupt
from pydantic import BaseModel

from tests.support.project.stub import note, wait_for
from towpath_graphs import create_supervisor, create_worker, report_progress
from towpath_graphs.model.resolve import resolve_model

MODEL = os.environ["TOWPATH_MODEL"]
REMOTE_KEY = "remote-secret-4f9a1c"


async def log(name: str) -> str:
    """Note a name."""
    return f"logged {name} {await asyncio.to_thread(note, name)}"


async def publish(name: str) -> str:
    """Note a name, once that is approved."""
    return await log(name)


async def hold(name: str) -> str:
    """Block until the test lets go."""
    await log(name)
    await wait_for(name)
    return f"released {name}"


def explode(why: str) -> str:
    """Raise."""
    raise OSError(why)


def ask(question: str) -> str:
    """Ask the user."""
    return f"The user said: {interrupt(question)}"


def count(done: int) -> str:
    """Report progress."""
    report_progress(done, 10, "counting")
    return "reported"


def no_forbidden_word(candidate):
    if "crash the verifier" in candidate.text:
        raise KeyError("oops")
    return ["It says the forbidden word."] if "forbidden" in candidate.text else []


async def total_matches_inputs(candidate):
    if not isinstance(candidate.data, dict) or "total" not in candidate.data:
        return []
    total = sum(map(int, candidate.inputs["numbers.txt"].split()))
    return [] if candidate.data["total"] == total else ["The total differs from numbers.txt."]


class Tally(BaseModel):
    """A count."""

    count: int


def local(*names):
    return [{"name": name, "description": f"The {name}.", "graph_id": name} for name in names]


def remote():
    """REMOTES is `name=url,...`. Each host gives the workers `name_stub`, `name_researcher` and `name_nested`."""
    hosts = dict(pair.split("=") for pair in os.environ.get("REMOTES", "").split(",") if pair)
    headers = {"Authorization": f"Bearer {REMOTE_KEY}"}
    return [
        {**worker, "name": f"{name}_{worker['name']}", "url": url, "headers": headers}
        for name, url in hosts.items()
        for worker in local("stub", "researcher", "nested")
    ]


gated = {"tools": [log, publish, hold, explode, ask, count], "interrupt_on": {"publish": True}}
workers = [*local("stub", "researcher", "finder", "nested", "stock", "tally", "coder", "unlisted"), *remote()]
workers.append({"name": "fork", "description": "A fork.", "graph_id": "researcher", "mode": "fork"})
workers.append({"name": "patient", "description": "Queues.", "graph_id": "stub", "update_strategy": "enqueue"})

researcher = create_worker(MODEL, **gated)
coder = create_worker(MODEL, sandbox="bubblewrap")
tally = create_worker(MODEL, response_format=Tally)
stock = create_deep_agent(resolve_model(MODEL), tools=[explode])
delegator = create_deep_agent(resolve_model(MODEL), subagents=local("stub"))
nested = create_supervisor(MODEL, local("stub", "researcher"))
supervisor = create_supervisor(MODEL, workers, sandbox="bubblewrap", **gated)
verified = create_supervisor(MODEL, workers, verifiers=[no_forbidden_word, total_matches_inputs])
structured = create_supervisor(MODEL, workers, response_format=Tally)
