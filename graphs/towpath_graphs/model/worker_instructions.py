"""Tells a worker which files its task has, and does not let it end with an empty reply."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import SystemMessage

from towpath_graphs import prompts
from towpath_graphs.model.retry_replies import DEFECTS, EMPTY, Handler, call_until_valid
from towpath_graphs.runtime.context import current_run


class WorkerInstructions(AgentMiddleware[Any, Any]):
    """Adds the task's folder and files to the system prompt, and asks again after a flawed or empty reply."""

    def __init__(self, where_to_write: str) -> None:
        self._where_to_write = where_to_write

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        if run := await current_run():
            before = request.system_message.content_blocks if request.system_message else []
            where = prompts.worker_files(run.record.inputs, self._where_to_write.format(folder=run.folder))
            text = f"\n\n{where} {prompts.ADMIT}"
            request = request.override(
                system_message=SystemMessage(content_blocks=[*before, {"type": "text", "text": text}])
            )
        return await call_until_valid(request, handler, (*DEFECTS, EMPTY))
