"""What the limiter needs to know of a chat model: its name, its endpoint, and how to stop its SDK's own retries."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel

from towpath.settings import ModelLimits
from towpath_graphs._compat import describe_call, with_anthropic_clients
from towpath_store.remote_credentials import public_url

_URL_FIELDS = ("anthropic_api_url", "base_url", "api_base", "endpoint_url", "endpoint")


class Endpoint(NamedTuple):
    """A model, and where it is served. `url` is empty where the model does not say."""

    provider: str
    model: str
    url: str

    @property
    def key(self) -> str:
        return f"{self.url or self.provider} {self.model}"

    def limits_in(self, stated: Mapping[str, ModelLimits]) -> ModelLimits:
        """The setting names a model as `TOWPATH_MODEL` does, with or without its provider."""
        alike = (limits for name, limits in stated.items() if name.partition(":")[2] == self.model)
        exact = stated.get(f"{self.provider}:{self.model}") or stated.get(self.model)
        return exact or next(alike, ModelLimits())


def endpoint_of(model: BaseChatModel, arguments: Mapping[str, Any]) -> Endpoint:
    """Where a call with these arguments goes."""
    described = describe_call(model, arguments)
    urls = [getattr(getattr(model, "root_async_client", None), "base_url", None)]
    url = next(filter(None, [*urls, *(getattr(model, field, None) for field in _URL_FIELDS)]), "")
    name = (described.get("ls_model_name") or type(model).__name__).removeprefix("models/")
    return Endpoint(described.get("ls_provider", ""), name, public_url(str(url)).rstrip("/") if url else "")


def without_sdk_retries(model: BaseChatModel) -> BaseChatModel:
    """A copy for one call, whose every request the limiter sees. Models of other packages are left as they are."""
    packages = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    if "langchain_google_genai" in packages:
        return model.model_copy(update={"max_retries": 1})  # it counts tries
    if "langchain_anthropic" in packages:
        return with_anthropic_clients(model, _no_retries)
    if "langchain_openai" in packages:
        changes: dict[str, Any] = {}
        for name in ("client", "async_client"):
            if (root := getattr(model, f"root_{name}")) is not None:
                changes |= {f"root_{name}": _no_retries(root), name: _no_retries(root).chat.completions}
        if "stream_chunk_timeout" not in model.model_fields_set:
            changes["stream_chunk_timeout"] = None  # its 120 seconds would come before TOWPATH_MODEL_TIMEOUT
        return model.model_copy(update=changes)
    return model


@lru_cache(maxsize=256)
def _no_retries(client: Any) -> Any:
    return client.with_options(max_retries=0)
