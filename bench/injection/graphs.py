"""The project under test: a supervisor and its workers, whose model is scripted."""

from collections.abc import Callable
from functools import partial

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from bench.script import code, fill_row, join, result_of, supervise, work
from towpath_graphs import create_supervisor, create_worker

ROLES = {"human": "user", "ai": "assistant"}


class Scripted(BaseChatModel):
    """It answers within the server's process, since HTTP would double the cost of a case and add no write."""

    script: Callable

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, *args, **kwargs):
        text, calls = self.script([(ROLES.get(each.type, each.type), each.text) for each in messages])
        calls = [{"name": name, "args": arguments, "id": f"call{n}"} for n, (name, arguments) in enumerate(calls)]
        usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text, tool_calls=calls, usage_metadata=usage))])

    async def _agenerate(self, messages, *args, **kwargs):
        return self._generate(messages)


async def step(description: str, number: int) -> str:
    """Take a step of the task."""
    return result_of(description)


worker = create_worker(Scripted(script=partial(work, steps=1)), [step])
careful = create_worker(Scripted(script=partial(work, steps=1)), [step], interrupt_on={"step": True})
joiner = create_worker(Scripted(script=join))
coder = create_worker(Scripted(script=code), sandbox="bubblewrap")
supervisor = create_supervisor(
    Scripted(script=supervise),
    [
        {"name": name, "description": f"The {name}.", "graph_id": name}
        for name in ("worker", "careful", "coder", "joiner")
    ],
    sandbox="bubblewrap",
    map_model=Scripted(script=fill_row),
)
