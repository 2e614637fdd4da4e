"""The tool with which the supervisor of a job that has `ask` puts a question to the user."""

import json
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.tools import StructuredTool, ToolException
from langgraph.types import interrupt

from towpath_graphs.runtime.context import current_run, inline_name

ASK_USER = "ask_user"


async def _may_ask() -> bool:
    run = None if inline_name() else await current_run()
    return bool(run and (spec := await run.spec()) and spec.ask)


async def _ask(question: str) -> str:
    """Ask the user a question, and wait for the answer. Ask only what you need and cannot find out yourself."""
    if not await _may_ask():
        raise ToolException("This job's user takes no questions. Go on without an answer, and say what you assumed.")
    if not question.strip():
        raise ToolException("The question is empty.")
    answer = interrupt(question)
    return f"The user answered: {answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)}"


class AskUser(AgentMiddleware[Any, Any]):
    """A graph serves every job, so it always has the tool, and shows it only where the job allows it."""

    def __init__(self) -> None:
        self.tools = [StructuredTool.from_function(coroutine=_ask, name=ASK_USER, handle_tool_error=True)]

    async def prepare_request(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        if await _may_ask():
            return request
        return request.override(tools=[tool for tool in request.tools if getattr(tool, "name", None) != ASK_USER])
