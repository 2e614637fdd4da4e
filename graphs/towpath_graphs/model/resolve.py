"""Chat models from settings, and a placeholder for a missing model."""

import os
import threading
from collections.abc import Sequence
from typing import Any, Self
from urllib.parse import urlsplit

from deepagents.profiles.provider import apply_provider_profile
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatResult

from towpath.settings import ModelSettings
from towpath_graphs.runtime.errors import RunFailed
from towpath_store.pricing import price_list
from towpath_store.redaction import redact
from towpath_store.telemetry import RunFailure

NO_MODEL = "No model is set. Set TOWPATH_MODEL, for example to anthropic:claude-sonnet-4-6."
PROVIDER_KEYS = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "openai": ("OPENAI_API_KEY",),
    "google_genai": ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
}
ASSUMED_WINDOW = 128_000
_IMPORTING = threading.RLock()
"""A provider's package is imported at its first use. Two threads that do so at once can meet a half-made module."""


class AbsentModel(BaseChatModel):
    """Replaces a model that is not set or cannot be built, and raises with the reason if it is called."""

    wanted: str | None = None
    reason: str = NO_MODEL

    @property
    def _llm_type(self) -> str:
        return "absent"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Self:
        return self

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        raise RunFailed(RunFailure(code="model_error", message=self.reason))


def resolve_model(model: str | BaseChatModel | None, context_tokens: int | None = None) -> BaseChatModel:
    """Return a chat model that knows its window: `context_tokens`, else its profile's, else the setting."""
    settings = ModelSettings()
    price_list()  # it reads a file, which `langgraph dev` forbids later, on the event loop
    with _IMPORTING:
        chat = AbsentModel() if model is None else _build(model, settings) if isinstance(model, str) else model
        if any(base.__name__ == "BaseChatOpenAI" for base in type(chat).__mro__):
            from towpath_graphs.model.openai_apis import on_best_api  # slow to import, and of no use to other providers

            chat = on_best_api(chat)
    known = (chat.profile or {}).get("max_input_tokens")
    window = context_tokens or known or settings.context_tokens
    if window and window != known:
        return chat.model_copy(update={"profile": {**(chat.profile or {}), "max_input_tokens": window}})
    return chat


def window_of(model: BaseChatModel) -> int:
    """How many tokens the model can be sent."""
    return (model.profile or {}).get("max_input_tokens") or ASSUMED_WINDOW


def reply_tokens(model: BaseChatModel) -> int:
    """What a reply may take of the window. A model that leaves the limit to its provider is given none."""
    limits = (getattr(model, name, None) for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"))
    return max((limit for limit in limits if isinstance(limit, int)), default=0)


def name_of(model: BaseChatModel) -> str | None:
    """The model's name as its provider spells it, or None when there is no model."""
    if isinstance(model, AbsentModel):
        return model.wanted
    return str(getattr(model, "model_name", None) or getattr(model, "model", None) or type(model).__name__)


def problem_of(model: BaseChatModel) -> str | None:
    """Why a model that is set cannot be called, such as a missing key."""
    return model.reason if isinstance(model, AbsentModel) and model.wanted else None


def _build(name: str, settings: ModelSettings) -> BaseChatModel:
    provider = name.partition(":")[0]
    try:
        if settings.model_base_url:
            return init_chat_model(
                name.removeprefix("openai:"),
                model_provider="openai",
                base_url=settings.model_base_url,
                api_key=os.environ.get("OPENAI_API_KEY") or "none",
                use_responses_api=urlsplit(settings.model_base_url).hostname == "api.openai.com",
            )
        if (keys := PROVIDER_KEYS.get(provider)) and not any(map(os.environ.get, keys)):
            return AbsentModel(wanted=name, reason=f"The model {name} needs a key: set {keys[0]}.")
        options = apply_provider_profile(name)
        if provider == "openai" and options.get("use_responses_api"):
            del options["use_responses_api"]  # `on_best_api` decides, since OPENAI_BASE_URL may name another server
        chat: BaseChatModel = init_chat_model(name, **options)
        return chat
    except Exception as error:  # each provider's package has its own way to refuse
        cause = redact(str(error)).strip().partition("\n")[0]
        return AbsentModel(wanted=name, reason=f"The model {name} cannot be used (write it as provider:model): {cause}")
