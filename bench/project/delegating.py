"""Towpath's supervisor and the stock one, on one script and with the same workers."""

import asyncio
import itertools
import time

from deepagents import create_deep_agent
from langchain_core.messages import AIMessage
from langgraph.graph import MessagesState
from langgraph.types import interrupt

from bench.project.plain import five_turns, increment, one_step
from bench.project.scripted import Scripted, call, prompt_of
from towpath_graphs import create_supervisor, create_worker

NAP_SECONDS = 2
"""Long enough for any supervisor to have stopped first."""
DOZE_SECONDS = 0.3
"""Long enough for ours to have parked first."""
_ended = {}
_calls = itertools.count()


async def delegate(messages):
    """The prompt is a worker and a description. Once that task has ended, answer with the seconds since."""
    now, (worker, description, *_) = time.time(), prompt_of(messages).split()  # notices follow the prompt
    next(_calls)
    if worker == "dozer":
        return one_by_one(messages, int(description))
    if not any(message.type == "ai" for message in messages):
        return call("start_async_task", 0, subagent_type=worker, description=description)
    return AIMessage(f"{now - _ended[description]}" if description in _ended else "Waiting.")


def one_by_one(messages, count):
    """Start a task, wait for it, and start the next, until `count` have ended."""
    if messages[-1].type == "tool":
        return AIMessage("Waiting.")
    last = next((message for message in reversed(messages) if message.type == "tool"), None)
    number = int(last.tool_call_id.removeprefix("call")) + 1 if last else 0
    if number == count:
        return AIMessage(f"Woken {count} times.")
    return call("start_async_task", number, subagent_type="dozer", description=str(number))


async def doze(state):
    await asyncio.sleep(DOZE_SECONDS)
    return await repeat(state)


async def nap(messages):
    await asyncio.sleep(NAP_SECONDS)
    _ended[prompt_of(messages)] = time.time()
    return AIMessage("Rested.")


async def repeat(state):
    return {"messages": [AIMessage(f"heard {prompt_of(state['messages'])}")]}


async def ask(state):
    answer = interrupt("Go on?")
    _ended[prompt_of(state["messages"])] = time.time()
    return {"messages": [AIMessage(answer)]}


async def count_calls(state):
    """Reading the count adds one to it."""
    return {"number": next(_calls)}


def offers(*names):
    return [{"name": name, "description": f"The {name}.", "graph_id": name} for name in names]


echo, asker, counter = one_step(repeat, MessagesState), one_step(ask, MessagesState), one_step(count_calls)
dozer = one_step(doze, MessagesState)
napper = create_deep_agent(Scripted(script=nap))
worker = create_worker(Scripted(script=five_turns), [increment])
supervisor = create_supervisor(Scripted(script=delegate), offers("echo", "asker", "dozer", "napper", "agent", "worker"))
stock_supervisor = create_deep_agent(Scripted(script=delegate), subagents=offers("napper"))
