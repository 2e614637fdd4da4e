"""Short descriptions of the built-in tools, which are sent with every request. The tools and their arguments stay."""

import re
from functools import lru_cache
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function

from towpath_graphs import prompts

STOCK_TASK = re.compile(r"Launch an ephemeral subagent.*?have access to:\n(.*)\n\nSpecify subagent_type.*", re.DOTALL)


async def with_short_tools(request: ModelRequest[Any]) -> ModelRequest[Any]:
    """The request with short schemas, in the order of their names: MCP servers answer in a new order at each start."""
    tools = sorted((tool for tool in request.tools if isinstance(tool, BaseTool)), key=lambda tool: tool.name)
    return request.override(tools=[*map(_shortened, tools), *(t for t in request.tools if isinstance(t, dict))])


def _shortened(tool: BaseTool) -> BaseTool:
    arguments: Any = tool.args_schema
    is_stock = isinstance(arguments, type) and arguments.__module__.startswith(("deepagents.", f"{__package__}."))
    if not is_stock or tool.name not in prompts.ARGUMENTS:
        return tool
    description = tool.description
    if stock := STOCK_TASK.fullmatch(description):
        description = prompts.SUBAGENT_TASK.format(subagents=stock[1])
    return tool.model_copy(update={"description": description, "args_schema": _short_schema(tool.name, arguments)})


@lru_cache(maxsize=64)
def _short_schema(name: str, arguments: type) -> dict[str, Any]:
    stock = convert_to_openai_function(arguments)["parameters"]
    properties = {
        key: _short_argument(each, prompts.ARGUMENTS[name].get(key)) for key, each in stock["properties"].items()
    }
    return {**stock, "properties": properties}


def _short_argument(stock: dict[str, Any], description: str | None) -> dict[str, Any]:
    """An argument that may be null may as well be left out, so only its other type is shown."""
    typed = next(each for each in stock.get("anyOf", [stock]) if each.get("type") != "null")
    shown = {key: value for key, value in typed.items() if key in ("type", "enum", "items", "default") and value}
    return shown | ({"description": description} if description else {})
