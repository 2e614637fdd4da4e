"""Graphs that need nothing of Towpath. Each result depends on the input, so a mix-up shows."""

import asyncio
import time
from typing import TypedDict

from deepagents import create_deep_agent
from langchain_core.messages import AIMessage
from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph

from bench.project.scripted import Scripted, call, prompt_of


class State(TypedDict, total=False):
    number: int
    until: float
    started: float


def one_step(node, state=State):
    return StateGraph(state).add_node("step", node).add_edge(START, "step").compile()


async def add_one(state):
    return {"number": state["number"] + 1}


async def count_aloud(state):
    write = get_stream_writer()
    for number in range(state["number"]):
        write({"number": number})
        await asyncio.sleep(0)
    return {}


async def sleep(state):
    started = time.time()
    await asyncio.sleep(state["until"] - started)
    return {"number": state["number"] + 1, "started": started}


async def increment(number: int) -> int:
    """Add one to a number."""
    return number + 1


async def five_turns(messages):
    """List the files, add one to the prompt three times, and answer."""
    results = [message.text for message in messages if message.type == "tool"]
    if not results:
        return call("ls", 0, path="/")
    number = results[-1] if results[1:] else prompt_of(messages)
    return AIMessage(number) if len(results) == 4 else call("increment", len(results), number=int(number))


noop, talker, sleeper = map(one_step, (add_one, count_aloud, sleep))
agent = create_deep_agent(Scripted(script=five_turns), [increment])
