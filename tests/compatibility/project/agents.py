"""A user's project, written against the release. The recorded stores hold checkpoints of these graphs."""

import asyncio
import os
from pathlib import Path

from langgraph.types import interrupt

from towpath_graphs import create_supervisor, create_worker


def log(name: str) -> str:
    """Write a name in the journal."""
    with Path(os.environ["JOURNAL"]).open("a") as journal:
        journal.write(f"{name}\n")
    return f"logged {name}"


async def hold(name: str) -> str:
    """Write a name in the journal, and take a long time."""
    await asyncio.to_thread(log, name)
    await asyncio.sleep(float(os.environ["HOLD_SECONDS"]))
    return f"held {name}"


def publish(name: str) -> str:
    """Write a name in the journal, once that is approved."""
    return log(name)


def ask(question: str) -> str:
    """Ask the user."""
    return f"answered {interrupt(question)}"


shared = {"model": os.environ["TOWPATH_MODEL"], "tools": [log, hold, publish, ask], "interrupt_on": {"publish": True}}
clerk = create_worker(**shared)
supervisor = create_supervisor(
    workers=[{"name": name, "description": f"The {name}.", "graph_id": name} for name in ("clerk", "finder")], **shared
)
