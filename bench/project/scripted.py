"""A chat model that costs next to nothing, so that a run's CPU is the graph's and the host's."""

from collections.abc import Callable

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool


class Scripted(BaseChatModel):
    """`script` is an async function from the messages to the reply."""

    script: Callable
    profile: dict | None = {"max_input_tokens": 200_000}  # noqa: RUF012

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        """Converts the tools for every call, as each provider's model does."""
        for tool in tools:
            convert_to_openai_tool(tool)
        return self

    def _generate(self, *args, **kwargs):
        raise NotImplementedError("Every host runs its graphs asynchronously.")

    async def _agenerate(self, messages, *args, **kwargs):
        reply = await self.script(messages)
        reply.usage_metadata = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
        return ChatResult(generations=[ChatGeneration(message=reply)])


def call(tool, turn, /, **arguments):
    return AIMessage("", tool_calls=[{"name": tool, "args": arguments, "id": f"call{turn}"}])


def prompt_of(messages):
    return next(message.text for message in messages if message.type == "human")
