"""Prices of model calls: those of `TOWPATH_MODEL_PRICES`, else the data that ships in genai-prices."""

import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import genai_prices
from cachetools import TTLCache, cached

from towpath.models.job import Usage
from towpath.settings import ModelPrice, ModelSettings

_HOSTED_ONLY = re.compile(r"claude|gpt-\d|chatgpt|codex|\bo\d|gemini|grok")
"""Nobody can run these on a machine of their own, so any endpoint that serves one passes on its maker's price."""
_LOCAL_NAME = re.compile(r":(?!\d+$)|\.gguf$")
"""An Ollama tag or a file of weights. Bedrock's names end in a colon and a number."""
_LOCAL_PROVIDERS = frozenset({"ollama", "huggingface"})
UNKNOWN_MODEL = "unknown"
_SERVICE_TIERS = ("priority", "flex")


@dataclass(frozen=True)
class Tokens:
    """`input` includes the cache's reads and writes, and `written` includes `written_for_an_hour`."""

    input: int
    output: int
    cached: int = 0
    written: int = 0
    written_for_an_hour: int = 0
    service_tier: str | None = None

    @classmethod
    def reported(cls, usage: Mapping[str, Any]) -> "Tokens":
        """Read LangChain's `usage_metadata`, whose keys for the cache differ by provider and by service tier."""
        details = {key: count or 0 for key, count in (usage.get("input_token_details") or {}).items()}
        tier = next((each for each in _SERVICE_TIERS if each in details), None)
        prefix, sent = f"{tier}_" if tier else "", usage.get("input_tokens") or 0
        cached = min(details.get(f"{prefix}cache_read", 0), sent)
        hour = details.get("ephemeral_1h_input_tokens", 0)
        written = max(details.get(f"{prefix}cache_creation", 0), details.get("ephemeral_5m_input_tokens", 0) + hour)
        written = min(written, sent - cached)
        return cls(sent, usage.get("output_tokens") or 0, cached, written, min(hour, written), tier)


@dataclass(frozen=True)
class PriceList:
    """`own` has the operator's prices, and `endpoint` is where calls go unless they name another."""

    own: Mapping[str, ModelPrice] = field(default_factory=dict)
    endpoint: str | None = None

    def cost(self, tokens: Tokens, *models: str | None, endpoint: str | None = None) -> float | None:
        """Dollars, by the first of `models` that has a price. Each is `model` or `provider:model`."""
        names = [model for model in models if model]
        if price := next(filter(None, map(self._own_price, names)), None):
            return _own_cost(price, tokens)
        costs = (_published_cost(name, tokens, endpoint or self.endpoint) for name in names)
        return next((cost for cost in costs if cost is not None), None)

    def _own_price(self, model: str) -> ModelPrice | None:
        """A call knows its model without the provider, and a job with it. The setting may have either."""
        alike = (price for name, price in self.own.items() if _split(name)[1] == _split(model)[1])
        return self.own.get(model) or next(alike, None)


@cache
def price_list() -> PriceList:
    """The prices that this process was started with. The first call reads `.env`."""
    settings = ModelSettings()
    return PriceList(settings.model_prices, settings.model_base_url)


def cost_of(model: str, input_tokens: int, output_tokens: int, *, endpoint: str | None = None) -> float | None:
    """What a call of this size costs in dollars with nothing cached, or None if the model has no price."""
    return price_list().cost(Tokens(input_tokens, output_tokens), model, endpoint=endpoint)


def has_price(model: str) -> bool:
    """Whether the price of `model` or `provider:model` is known."""
    return cost_of(model, 1, 1) is not None


def usage_of(reported: Mapping[str, Any], *models: str | None, endpoint: str | None = None) -> Usage:
    """Turn LangChain's `usage_metadata` into usage, priced as the first of `models` that has a price."""
    tokens = Tokens.reported(reported)
    cost = price_list().cost(tokens, *models, endpoint=endpoint)
    return Usage(input_tokens=tokens.input, output_tokens=tokens.output, cost_usd=cost)


def model_label(*models: str | None) -> str:
    """The name that usage is listed under: the first that is known."""
    return str(next(filter(None, models), UNKNOWN_MODEL))[:200]


def _split(model: str) -> tuple[str, str]:
    """The provider, if there is one, and the name. In `qwen3:8b` and `mistral:latest` the colon starts a tag."""
    found = re.fullmatch(r"(?!ft:)([a-z_]+):(?!\d|latest$|instruct$)(.+)", model)
    return (found[1], found[2]) if found else ("", model)


def _own_cost(price: ModelPrice, tokens: Tokens) -> float:
    cached = price.input if price.cached_input is None else price.cached_input
    written = price.input if price.cache_write is None else price.cache_write
    fresh = tokens.input - tokens.cached - tokens.written
    return (
        fresh * price.input + tokens.cached * cached + tokens.written * written + tokens.output * price.output
    ) / 1e6


@cached(TTLCache(256, ttl=10), lock=threading.Lock())  # a call is priced for the budget, and again for its report
def _published_cost(model: str, tokens: Tokens, endpoint: str | None) -> float | None:
    provider, name = _split(model)
    usage = genai_prices.Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cached,
        cache_write_tokens=tokens.written,
        cache_write_1h_tokens=tokens.written_for_an_hour,
    )
    context = {"service_tier": tokens.service_tier} if tokens.service_tier else None
    if endpoint:
        with suppress(LookupError):
            found = genai_prices.calc_price(usage, name, provider_api_url=endpoint, price_context=context)
            return float(found.total_price)
    may_be_local = endpoint or provider in _LOCAL_PROVIDERS or _LOCAL_NAME.search(name)
    with suppress(LookupError):
        found = genai_prices.calc_price(usage, name, price_context=context)
        if not may_be_local or _HOSTED_ONLY.search(found.model.id):
            return float(found.total_price)
    return None
