"""Estimates the size of a request, with no tokeniser."""

import json
import threading
from collections.abc import Iterable, Sequence
from typing import Any

from cachetools import LRUCache, cached
from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

CHARS_PER_TOKEN = 4
REMEMBERED = 2048


def text_tokens(text: str) -> int:
    """Four characters to a token, and about one each for characters of three bytes, such as Chinese."""
    return -(-len(text) // CHARS_PER_TOKEN) + _beyond_ascii(text)


def message_tokens(messages: Iterable[Any]) -> int:
    """LangChain's estimate, with the same allowance for other scripts."""
    listed: Sequence[BaseMessage] = convert_to_messages(messages)
    return count_tokens_approximately(listed) + sum(_beyond_ascii(message.text) for message in listed)


def tool_tokens(tools: Iterable[BaseTool | dict[str, Any]]) -> int:
    """What the tools' definitions take."""
    return sum(text_tokens(json.dumps(tool)) if isinstance(tool, dict) else _converted(tool)[2] for tool in tools)


def schema_of(tool: BaseTool) -> dict[str, Any]:
    """The tool in OpenAI's format. The dict is shared, so do not change it."""
    return _converted(tool)[1]


def clip(text: str, tokens: int) -> str:
    """As much of the text's beginning as fits in `tokens`."""
    kept = text[: max(0, tokens) * CHARS_PER_TOKEN]
    while kept and (size := text_tokens(kept)) > tokens:
        kept = kept[: len(kept) * tokens // size]
    return kept


def _beyond_ascii(text: str) -> int:
    return 0 if text.isascii() else (len(text.encode(errors="replace")) - len(text)) // 3


def _schema_source(tool: BaseTool) -> object:
    return tool if tool.args_schema is None else tool.args_schema


# Middleware copies tools on every call, so the key is what a copy shares. The cached value keeps that id in use.
@cached(LRUCache(REMEMBERED), lambda tool: (tool.name, tool.description, id(_schema_source(tool))), threading.Lock())
def _converted(tool: BaseTool) -> tuple[object, dict[str, Any], int]:
    schema = convert_to_openai_tool(tool)
    return _schema_source(tool), schema, text_tokens(json.dumps(schema, default=str))
