"""Many chat templates refuse a conversation unless the user's turns and the model's alternate."""

from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from towpath_graphs import prompts
from towpath_graphs._compat import is_anthropic_chat_model


def alternating(messages: Sequence[AnyMessage], model: BaseChatModel) -> list[AnyMessage]:
    """The messages with each run of user turns joined into one."""
    if is_anthropic_chat_model(model):  # its client joins them, in blocks that keep their place in the cache
        return list(messages)
    bridges = _may_use_a_chat_template(model)
    sent: list[AnyMessage] = []
    for message in messages:
        before = sent[-1] if sent and isinstance(message, HumanMessage) else None
        if isinstance(before, HumanMessage):
            sent[-1] = before.model_copy(update={"content": _joined(before, message)})
        elif isinstance(before, ToolMessage) and bridges:  # Mistral's templates take no user turn after a tool's
            sent += [AIMessage(prompts.RESULTS_RECEIVED), message]
        else:
            sent.append(message)
    return sent


def _may_use_a_chat_template(model: BaseChatModel) -> bool:
    """Whether this is OpenAI's client, on Chat Completions at an address of the user's."""
    return bool(getattr(model, "openai_api_base", None)) and not getattr(model, "use_responses_api", None)


def _joined(first: AnyMessage, second: AnyMessage) -> str | list[Any]:
    if isinstance(first.content, str) and isinstance(second.content, str):
        return f"{first.content}\n\n{second.content}"
    return [*_blocks(first), *_blocks(second)]


def _blocks(message: AnyMessage) -> list[Any]:
    return [{"type": "text", "text": message.content}] if isinstance(message.content, str) else message.content
