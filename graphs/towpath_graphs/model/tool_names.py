"""Shows the model another name for a tool whose own a provider would refuse, such as one over 64 characters.

The history, approvals and `interrupt_on` keep the tool's own name.
"""

import hashlib
import re
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langchain_core.tools import BaseTool

_ACCEPTED = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


def alias_of(name: str) -> str:
    """The name itself if every provider accepts it."""
    if _ACCEPTED.fullmatch(name):
        return name
    plain = re.sub(r"^(?=[\d-])|[^A-Za-z0-9_-]", "_", name)
    return f"{plain[:57]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


def with_aliases(request: ModelRequest[Any]) -> ModelRequest[Any]:
    """The request with each tool under its alias, in earlier calls too."""
    aliases = {tool.name: alias_of(tool.name) for tool in request.tools if isinstance(tool, BaseTool)}
    if not (aliases := {name: alias for name, alias in aliases.items() if alias != name}):
        return request
    tools = [
        tool.model_copy(update={"name": aliases[tool.name]})
        if isinstance(tool, BaseTool) and tool.name in aliases
        else tool
        for tool in request.tools
    ]
    return request.override(tools=tools, messages=[_renamed(message, aliases) for message in request.messages])


def _renamed(message: AnyMessage, aliases: dict[str, str]) -> AnyMessage:
    if isinstance(message, AIMessage):
        calls = [{**call, "name": aliases.get(call["name"], call["name"])} for call in message.tool_calls]
        return message.model_copy(update={"tool_calls": calls})
    if isinstance(message, ToolMessage) and message.name in aliases:
        return message.model_copy(update={"name": aliases[message.name]})
    return message
