"""A supervisor with a scripted model, and a worker that writes each step that it begins in a journal."""

import asyncio
import os
import random

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import END, START, MessagesState, StateGraph

from bench.chaos.shape import STEPS, descriptions, result_of
from towpath_graphs import create_supervisor

JOURNAL = os.open(os.environ["CHAOS_JOURNAL"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)


class Planner(BaseChatModel):
    """Starts the tasks, and then answers with the results that it has been told, once for each telling."""

    @property
    def _llm_type(self):
        return "planner"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, *args, **kwargs):
        said = [message.text for message in messages if message.type == "human"]
        wanted = descriptions(said[0].split()[0])
        if any(message.type == "ai" for message in messages):
            told = "".join(text for text in said if text.startswith("[Task outcomes"))
            heard = [result_of(each) for each in wanted for _ in range(told.count(result_of(each)))]
            reply = AIMessage("\n\n".join(heard) or "Waiting.")
        else:
            arguments = [{"subagent_type": "stepper", "description": each} for each in wanted]
            calls = [{"name": "start_async_task", "args": each, "id": f"call{n}"} for n, each in enumerate(arguments)]
            reply = AIMessage("", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


class State(MessagesState):
    step: int


async def work(state, config):
    step, description = state.get("step", 0), state["messages"][0].text
    os.write(JOURNAL, f"{description} {config['configurable']['thread_id']} {step} {os.getpid()}\n".encode())
    await asyncio.sleep(random.uniform(0.05, 0.5))
    return {"step": step + 1, "messages": [AIMessage(result_of(description))] if step + 1 == STEPS else []}


builder = StateGraph(State).add_node(work).add_edge(START, "work")
stepper = builder.add_conditional_edges("work", lambda state: END if state["step"] == STEPS else "work").compile()
supervisor = create_supervisor(Planner(), [{"name": "stepper", "description": "Steps.", "graph_id": "stepper"}])
