"""Claude binds each block of reasoning to all that was sent before it, and refuses the block behind anything else.

A reply is marked with a digest of its request. Its reasoning is sent back for as long as the same digest stands
before it. A fork, an edit of the context, a new tool and a conversation stored by an older version all fail that test.
"""

import json
from hashlib import sha256
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage

from towpath_graphs._compat import without_bound_reasoning
from towpath_graphs.model.tokens import schema_of

PREFIX_KEY = "towpath_prefix"


def with_valid_reasoning(request: ModelRequest[Any]) -> ModelRequest[Any]:
    """The request without the reasoning that was bound to another prefix."""
    if not any(map(_has_bound_reasoning, request.messages)):
        return request
    prefix, messages = _Prefix(request), []
    for message in request.messages:
        is_valid = message.response_metadata.get(PREFIX_KEY) == prefix.digest()
        messages.append(message if is_valid else without_bound_reasoning(message))
        prefix.add(messages[-1])
    return request.override(messages=messages)


def mark_reasoning(request: ModelRequest[Any], response: ModelResponse[Any]) -> None:
    """Record in the reply which prefix its reasoning is bound to."""
    for reply in (each for each in response.result if isinstance(each, AIMessage) and _has_bound_reasoning(each)):
        prefix = _Prefix(request)
        for message in request.messages:
            prefix.add(message)
        reply.response_metadata[PREFIX_KEY] = prefix.digest()


def _has_bound_reasoning(message: AnyMessage) -> bool:
    return without_bound_reasoning(message) is not message


class _Prefix:
    """A running digest of a request's system prompt, its tools and the messages added so far."""

    def __init__(self, request: ModelRequest[Any]) -> None:
        self._hash = sha256()
        tools = [tool if isinstance(tool, dict) else schema_of(tool) for tool in request.tools]
        self._update(request.system_message and request.system_message.content, tools)

    def add(self, message: AnyMessage) -> None:
        calls = message.tool_calls if isinstance(message, AIMessage) else []
        self._update(message.type, message.content, [(call["id"], call["name"], call["args"]) for call in calls])

    def digest(self) -> str:
        return self._hash.hexdigest()[:16]

    def _update(self, *parts: object) -> None:
        self._hash.update(json.dumps(parts, sort_keys=True, default=str).encode())
