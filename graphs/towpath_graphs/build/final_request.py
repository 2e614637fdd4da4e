"""The last changes to a model request, which no other middleware sees and nothing stores."""

from typing import Any

from deepagents.middleware.unsupported_content import UnsupportedContentMiddleware
from langchain.agents.middleware import ModelRequest, ModelResponse

from towpath_graphs.failures import noting_error
from towpath_graphs.files.first_reads import with_reads_as_text
from towpath_graphs.model.bound_reasoning import mark_reasoning, with_valid_reasoning
from towpath_graphs.model.retry_replies import Handler
from towpath_graphs.model.roles import alternating


class FinalRequest(UnsupportedContentMiddleware[Any, Any]):
    """Takes the innermost place in the stack, where the request is as the provider will see it."""

    @property
    def name(self) -> str:
        return UnsupportedContentMiddleware.__name__

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        async def send(supported: ModelRequest[Any]) -> ModelResponse[Any]:
            messages = alternating(with_reads_as_text(supported.messages), supported.model)
            sent = with_valid_reasoning(supported.override(messages=messages))
            response = await handler(sent)
            mark_reasoning(sent, response)
            return response

        with noting_error():
            return await super().awrap_model_call(request, send)
