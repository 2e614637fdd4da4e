"""Graphs that do what their input says, one step at a time, and note on disk each step that they begin."""

import asyncio
import contextlib
import ctypes
import gc
import operator
import os
import signal
import sys
import time
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.channels import DeltaChannel
from langgraph.config import get_config, get_store, get_stream_writer
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.runtime import get_runtime
from langgraph.types import interrupt
from langgraph_sdk import get_client
from pydantic import BaseModel
from typing_extensions import TypedDict


class Plain(TypedDict, total=False):
    todo: list[str]
    control: str
    log: Annotated[list, operator.add]


def extend(log, batches):
    return [*log, *(entry for batch in batches for entry in batch)]


class Delta(TypedDict, total=False):
    todo: list[str]
    control: str
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=7)]


@dataclass
class Context:
    colour: str = "none"


def note(control, name):
    if control:
        with Path(control, "journal").open("a") as journal:
            journal.write(f"{name}\n")


async def gate(control, name):
    while not await asyncio.to_thread(Path(control, f"open-{name}").exists):
        await asyncio.sleep(0.02)
    return name


def block(control, name):
    while not Path(control, f"open-{name}").exists():
        time.sleep(0.02)
    return name


async def stubborn(control, name):
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            return await gate(control, name)


async def fail(control, name):
    if not (control and await asyncio.to_thread(Path(control, f"open-{name}").exists)):
        raise ValueError(f"{name} broke")
    return name


async def ask(control, name):
    return interrupt(name)


async def ask_then_wait(control, name):
    answer = interrupt(name)
    await asyncio.to_thread(note, control, f"answered:{name}")
    await gate(control, name)
    return answer


async def ask_twice(control, name):
    return [interrupt("first"), interrupt("second")]


async def emit(control, name):
    count, _, width = name.partition("x")
    for number in range(int(count)):
        get_stream_writer()({"n": number, "pad": "." * int(width or 0)})
        await asyncio.sleep(0)
    return name


DEATHS = {
    "exit": lambda: os._exit(9),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "term": lambda: os.kill(os.getpid(), signal.SIGTERM),
    "segfault": lambda: ctypes.string_at(0),
    "c_exit": lambda: ctypes.CDLL(None).exit(9),
    "sys_exit": lambda: sys.exit(9),
}


async def die(control, name):
    """Each attempt dies in the next of the ways that are named. One that ends in `!` happens on a thread."""
    await gate(control, "death")
    ways = name.split(",")
    way = ways[(get_config()["metadata"]["run_attempt"] - 1) % len(ways)]
    await asyncio.to_thread(DEATHS[way[:-1]]) if way.endswith("!") else DEATHS[way]()
    await asyncio.Event().wait()


ATTEMPTS = weakref.WeakSet()


async def count_attempts(control, name):
    """How many runs' stores are still in memory."""
    ATTEMPTS.add(get_store())
    if name:
        gc.collect()
    return len(ATTEMPTS)


async def hold_the_loop(control, name):
    return block(control, name)


async def setting(control, name):
    return get_config()["configurable"].get(name)


async def colour(control, name):
    context = get_runtime().context
    return context and context.colour


async def remember(control, name):
    await get_store().aput(tuple(name.split("/")), "note", {"text": name})
    return name


async def look_around(control, name):
    client = get_client()
    made = await client.threads.create(metadata={"tag": name})
    seen = await client.threads.search(metadata={"tag": name})
    return {"made": made["metadata"], "owners": sorted(each["metadata"]["owner"] for each in seen)}


async def read_transitions(control, name):
    return (await get_client().http.client.get("/transitions")).status_code


async def odd(control, name):
    return {"nul": "a\0b", "nan": float("nan"), "bytes": b"\xff", "set": {1}, "huge": 10**30, "object": range(3)}[name]


async def off_the_loop(control, name):
    return await asyncio.to_thread(block, control, name)


ACTIONS = {
    action.__name__: action
    for action in (
        *(gate, stubborn, fail, ask, ask_then_wait, ask_twice, emit, die, setting, colour, remember),
        *(look_around, read_transitions, odd, off_the_loop, hold_the_loop, count_attempts),
    )
}


def stepping(state_type):
    async def step(state):
        first, *rest = state["todo"]
        await asyncio.to_thread(note, state.get("control"), first)
        action, colon, name = first.partition(":")
        return {"todo": rest, "log": [await ACTIONS[action](state.get("control"), name) if colon else first]}

    def onward(state):
        return "step" if state.get("todo") else END

    graph = StateGraph(state_type, context_schema=Context).add_node("step", step)
    return graph.add_conditional_edges(START, onward, ["step", END]).add_conditional_edges(
        "step", onward, ["step", END]
    )


builder = stepping(Plain)
plain = builder.compile()
delta = stepping(Delta).compile()
nested = StateGraph(Plain).add_node("inner", plain).add_edge(START, "inner").compile()


def blocking_node(state):
    note(state["control"], "blocking")
    get_store().put(("blocking",), "note", {"from": "a thread"})
    return {"log": [block(state["control"], "blocking"), get_store().get(("blocking",), "note").value]}


blocking = StateGraph(Plain).add_node(blocking_node).add_edge(START, "blocking_node").compile()


@tool
def double(number: int) -> int:
    """Double a number."""
    return 2 * number


async def speak(state):
    return {"messages": [await GenericFakeChatModel(messages=iter(["one two three"])).ainvoke("")]}


def call_a_tool(state):
    return {"messages": [AIMessage("", tool_calls=[{"name": "double", "args": {"number": 4}, "id": "call-1"}])]}


chat = StateGraph(MessagesState).add_node(speak).add_edge(START, "speak").compile()
tooling = StateGraph(MessagesState).add_sequence([call_a_tool, ("tools", ToolNode([double]))])
tooling = tooling.add_edge(START, "call_a_tool").compile()


def saying(word):
    return StateGraph(Plain).add_node("say", lambda state: {"log": [word]}).add_edge(START, "say").compile()


def sync_factory(config):
    return saying(config["configurable"].get("word"))


async def async_factory(config):
    return saying(config["configurable"].get("word"))


@contextlib.asynccontextmanager
async def managed_factory(config):
    yield saying(config["configurable"].get("word"))


@task
async def square(number):
    return number * number


@entrypoint()
async def functional(given: dict) -> dict:
    return {"square": await square(given["number"]), "verdict": interrupt("Good?")}


class Witness(BaseCallbackHandler):
    def on_chain_start(self, serialized, inputs, **kwargs):
        if kwargs.get("name") == "step":
            note(inputs.get("control"), "witnessed")


configured = plain.with_config(recursion_limit=3, callbacks=[Witness()])


class Parcel(BaseModel):
    weight: int


class Stranger(BaseModel):
    weight: int


class Typed(TypedDict, total=False):
    parcel: Parcel
    anything: Any
    log: list


def pack(state):
    return {"parcel": Parcel(weight=1), "anything": Stranger(weight=2)}


def unpack(state):
    return {"log": [type(state["parcel"]).__name__, type(state["anything"]).__name__]}


typed = StateGraph(Typed).add_sequence([pack, unpack]).add_edge(START, "pack").compile(interrupt_before=["unpack"])


def embed(texts):
    return [[float(text.count(word)) for word in ("cat", "dog")] + [0.01] for text in texts]
