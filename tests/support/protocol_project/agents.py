"""Unmodified deep agents. Their model does what the last user message says, as JSON."""

import asyncio
import json
import uuid
from itertools import takewhile

from deepagents import create_deep_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from steps import gate, note


class Obedient(BaseChatModel):
    """`[["tool", {...}], ...]` makes those calls. Anything else is repeated."""

    @property
    def _llm_type(self):
        return "obedient"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        unanswered = list(takewhile(lambda message: message.type != "ai", reversed(messages)))
        last = next((message for message in unanswered if message.text.startswith("[[")), messages[-1])
        if last.type == "human" and last.text.startswith("[["):
            calls = [{"name": name, "args": args, "id": uuid.uuid4().hex} for name, args in json.loads(last.text)]
            reply = AIMessage("", tool_calls=calls)
        else:
            reply = AIMessage(f"Heard: {last.text}")
        return ChatResult(generations=[ChatGeneration(message=reply)])


async def wait_at(control: str, name: str) -> str:
    """Wait until a gate opens."""
    await asyncio.to_thread(note, control, name)
    return await gate(control, name)


worker = create_deep_agent(Obedient(), tools=[wait_at])


async def boss(config):
    url = config["configurable"].get("worker_url")
    spec = {"name": "worker", "description": "Works.", "graph_id": "worker"} | ({"url": url} if url else {})
    return await asyncio.to_thread(create_deep_agent, Obedient(), subagents=[spec])
