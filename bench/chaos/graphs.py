"""A supervisor and two workers, which write each step that they begin in a journal."""

import asyncio
import os
import random

from langchain_core.messages import AIMessage
from langgraph.config import get_config
from langgraph.graph import END, START, MessagesState, StateGraph

from bench.chaos.shape import STEPS
from bench.script import result_of
from towpath_graphs import create_supervisor, create_worker

JOURNAL = os.open(os.environ["CHAOS_JOURNAL"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
MODEL = os.environ["TOWPATH_MODEL"]


async def step(description: str, number: int) -> str:
    """Take a step of the task."""
    where = "{thread_id} {run_id} {run_attempt}".format_map(get_config()["configurable"] | get_config()["metadata"])
    os.write(JOURNAL, f"{description} {where} {number}\n".encode())
    await asyncio.sleep(random.uniform(0.05, 0.5))
    return result_of(description)


class State(MessagesState):
    done: int


async def work(state):
    done = state.get("done", 0)
    result = await step(state["messages"][0].text, done)
    return {"done": done + 1, "messages": [AIMessage(result)] if done + 1 >= STEPS["stepper"] else []}


builder = StateGraph(State).add_node(work).add_edge(START, "work")
builder.add_conditional_edges("work", lambda state: END if state["done"] >= STEPS["stepper"] else "work")
stepper = builder.compile()
agent = create_worker(MODEL, [step])
supervisor = create_supervisor(
    MODEL, [{"name": name, "description": f"The {name}.", "graph_id": name} for name in STEPS]
)
