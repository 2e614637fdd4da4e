"""A plain graph that does what its description says, one line a step, and keeps a journal of the steps it began.

log NAME        note NAME in the journal
wait NAME       the same, then block until the test opens NAME
block NAME      the same, holding up the whole event loop
flaky NAME N    the same, and raise the first N times
ask TEXT        interrupt with TEXT; the answer joins the result
twice           ask two questions from one node
fail TEXT       raise
loop            never end
copy PATH       write the file PATH of the state, in capitals, to /copy.txt
big N           answer with N characters
spend N [MODEL] say that it used N tokens, by default of gpt-4o
progress N      report N of 10
set KEY JSON    write that key of the state
scribble PART   write nonsense into that part of its job's record
count CLASS     say how many objects of that class are alive
die NAME        note NAME, and end the process
say TEXT        add TEXT to the result
"""

import asyncio
import gc
import json
import operator
import os
import time
from pathlib import Path
from typing import Annotated

from langchain_core.messages import AIMessage
from langgraph.config import get_config, get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from towpath_graphs import report_progress


class State(MessagesState):
    files: dict
    step: int
    said: Annotated[list, operator.add]
    tokens: int
    model: str
    job_result: dict
    job_error: dict


def note(name):
    """Add a line to a journal, and return how many it has."""
    path = Path(os.environ["JOURNAL"], name)
    with path.open("a") as journal:
        journal.write(f"{os.getpid()}\n")
    return len(path.read_text().splitlines())


async def wait_for(name):
    while not await asyncio.to_thread(Path(os.environ["JOURNAL"], f"{name}.open").exists):
        await asyncio.sleep(0.1)


def lines(state):
    return [line for message in state["messages"] if message.type == "human" for line in message.text.splitlines()]


async def act(state):
    step = state.get("step", 0)
    verb, _, rest = lines(state)[step].partition(" ")
    update = {"step": step + (verb != "loop")}
    times = await asyncio.to_thread(note, rest.split()[0]) if verb in ("log", "wait", "block", "flaky", "die") else 0
    match verb:
        case "wait":
            await wait_for(rest)
        case "block":
            while not Path(os.environ["JOURNAL"], f"{rest}.open").exists():
                time.sleep(0.03)
        case "flaky" if times <= int(rest.split()[1]):
            raise ValueError(f"flaked {times}")
        case "die":
            os._exit(1)
        case "scribble":
            given = get_config()["configurable"]["towpath"]
            await get_store().aput(("towpath", "jobs", given["owner"], given["job"], rest), "nonsense", {"at": "never"})
        case "fail":
            raise ValueError(rest)
        case "progress":
            report_progress(int(rest), 10, "counting")
    return update | effects(verb, rest, state)


def effects(verb, rest, state):
    match verb:
        case "ask":
            return {"said": [f"answer: {interrupt(rest)}"]}
        case "twice":
            return {"said": [f"{interrupt('first?')} then {interrupt('second?')}"]}
        case "copy":
            return {"files": {**state["files"], "/copy.txt": {"content": state["files"][rest]["content"].upper()}}}
        case "big":
            return {"said": ["x" * (int(rest) - 4) + " end"]}
        case "spend":
            tokens, _, model = rest.partition(" ")
            return {"tokens": int(tokens), "model": model or "gpt-4o"}
        case "set":
            key, _, value = rest.partition(" ")
            return {key: json.loads(value)}
        case "count":
            gc.collect()
            gc.collect()
            return {"said": [str(sum(type(each).__name__ == rest for each in gc.get_objects()))]}
        case "say":
            return {"said": [rest]}
    return {}


def finish(state):
    used = state.get("tokens", 0)
    usage = {"input_tokens": used, "output_tokens": 0, "total_tokens": used}
    text, model = "\n".join(state["said"]) if state["said"] else "done", {"model_name": state["model"]} if used else {}
    return {"messages": [AIMessage(text, usage_metadata=usage, response_metadata=model)]}


def onward(state):
    return "act" if state.get("step", 0) < len(lines(state)) else "finish"


builder = StateGraph(State).add_node(act).add_node(finish)
builder.add_conditional_edges(START, onward).add_conditional_edges("act", onward)
stub = builder.compile().with_config(recursion_limit=40)
