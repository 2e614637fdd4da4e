"""Chooses between OpenAI's two APIs for a model that LangChain's OpenAI client serves."""

import re

from langchain_core.language_models import BaseChatModel
from langchain_openai.chat_models.base import BaseChatOpenAI, ChatOpenAI

from towpath_graphs.model.chat_completions import on_chat_completions

_REASONS = re.compile(r"gpt-[5-9](?!.*-chat)|o\d")
_NO_TOOLS_ON_CHAT = re.compile(r"gpt-(?:5\.[6-9]|[6-9])")
_CHAT_ONLY_OPTIONS = ("stop", "seed", "n", "logit_bias", "frequency_penalty", "presence_penalty")


def on_best_api(model: BaseChatModel) -> BaseChatModel:
    """The model on Responses, which keeps reasoning between calls, or else on Chat Completions.

    A choice that the user made with `use_responses_api` or `stream_usage` is kept.
    """
    if not isinstance(model, BaseChatOpenAI):
        return model
    if model.use_responses_api is None and _suits_responses(model):
        return model.model_copy(update={"use_responses_api": True})
    if model.use_responses_api:
        return model
    return on_chat_completions(model.model_copy(update={"stream_usage": model.stream_usage is not False}))


def _suits_responses(model: BaseChatOpenAI) -> bool:
    if _NO_TOOLS_ON_CHAT.match(model.model_name or ""):
        return model.reasoning_effort != "none"
    if not isinstance(model, ChatOpenAI) or any(getattr(model, option) is not None for option in _CHAT_ONLY_OPTIONS):
        return False
    at_openai = model.root_async_client and model.root_async_client.base_url.host.endswith("api.openai.com")
    # OPENAI_BASE_URL may name a gateway to OpenAI or a local server, and only the model's name tells which.
    return bool(at_openai or (model.openai_api_base is None and _REASONS.match(model.model_name)))
