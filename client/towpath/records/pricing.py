"""Prices of model calls, from the data that ships in genai-prices."""

from collections.abc import Mapping
from typing import Any

import genai_prices

from towpath.job import Usage


def _price(model: str, usage: genai_prices.Usage) -> float | None:
    for name in (model, model.partition(":")[2]):
        try:
            return float(genai_prices.calc_price(usage, name).total_price)
        except LookupError:
            continue
    return None


def has_price(model: str) -> bool:
    """Whether the price of `model` or `provider:model` is known."""
    return _price(model, genai_prices.Usage(input_tokens=1, output_tokens=1)) is not None


def usage_of(reported: Mapping[str, Any], *models: str | None) -> Usage:
    """Turn LangChain's `usage_metadata` into usage, priced as the first of `models` that has a price."""
    details = reported.get("input_token_details") or {}
    read, written = reported.get("input_tokens") or 0, reported.get("output_tokens") or 0
    from_cache = min(details.get("cache_read") or 0, read)
    counts = genai_prices.Usage(
        input_tokens=read,
        output_tokens=written,
        cache_read_tokens=from_cache,
        cache_write_tokens=min(details.get("cache_creation") or 0, read - from_cache),
    )
    prices = (_price(model, counts) for model in models if model)
    cost = next((price for price in prices if price is not None), None)
    return Usage(input_tokens=read, output_tokens=written, cost_usd=cost)
