"""What a model call costs."""

import pytest
from pydantic import ValidationError

from towpath.settings import Settings
from towpath_store.pricing import PriceList, Tokens

pytestmark = pytest.mark.unit

MILLION = Tokens(input=10**6, output=0)
LOCAL = "http://127.0.0.1:11434/v1"


@pytest.mark.parametrize(
    ("details", "dollars"),
    [
        ({}, 0.3),
        ({"cache_read": 100_000}, 0.03),
        ({"cache_creation": 100_000}, 0.375),
        ({"cache_creation": 0, "ephemeral_5m_input_tokens": 100_000}, 0.375),
        ({"cache_creation": 100_000, "ephemeral_5m_input_tokens": 100_000}, 0.375),
        ({"cache_creation": 0, "ephemeral_1h_input_tokens": 100_000}, 0.6),
    ],
)
def test_the_cache_is_priced_as_anthropic_bills_it(details, dollars):
    tokens = Tokens.reported({"input_tokens": 100_000, "input_token_details": details})
    assert PriceList().cost(tokens, "anthropic:claude-sonnet-4-6") == pytest.approx(dollars)


def test_a_service_tier_has_its_own_price():
    usual = {"input_tokens": 1000, "input_token_details": {"cache_read": 800}}
    flex = {"input_tokens": 1000, "input_token_details": {"flex_cache_read": 800, "flex": 200}}
    costs = [PriceList().cost(Tokens.reported(each), "gpt-5.5") for each in (usual, flex)]
    assert costs[1] == pytest.approx(costs[0] / 2)


@pytest.mark.parametrize(
    ("model", "endpoint", "priced"),
    [
        ("deepseek-r1:8b", None, False),
        ("openai:deepseek-r1:8b", None, False),
        ("ollama:deepseek-r1", None, False),
        ("deepseek-r1", LOCAL, False),
        ("deepseek:deepseek-chat", None, True),
        ("deepseek-chat", "https://api.deepseek.com/v1", True),
        ("openai:gpt-4o", LOCAL, True),
    ],
)
def test_a_local_model_is_not_priced_as_a_hosted_one(model, endpoint, priced):
    assert (PriceList(endpoint=endpoint).cost(MILLION, model) is not None) == priced


def test_the_setting_prices_any_model_with_or_without_its_provider(monkeypatch):
    prices = '{"openai:qwen3:8b": {"input": 3, "output": 15, "cached_input": 0.3}, "gpt-4o": {"input": 0, "output": 0}}'
    monkeypatch.setenv("TOWPATH_MODEL_PRICES", prices)
    own = PriceList(Settings().model_prices)
    assert own.cost(Tokens(2 * 10**6, 10**6, cached=10**6), "qwen3:8b") == pytest.approx(18.3)
    assert own.cost(MILLION, "openai:gpt-4o") == 0
    assert own.cost(MILLION, "llama3:8b") is None


def test_prices_are_read_from_dotenv(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text('TOWPATH_MODEL_PRICES={"m": {"input": 1, "output": 2}}')
    assert Settings().model_prices["m"].output == 2


@pytest.mark.parametrize(
    "prices", ["3", "{", '{"m": {"input": 1}}', '{"m": {"input": -1, "output": 1}}', '{"m": {"input": 1, "ouput": 1}}']
)
def test_a_bad_price_is_refused_by_name(monkeypatch, prices):
    monkeypatch.setenv("TOWPATH_MODEL_PRICES", prices)
    with pytest.raises(ValidationError, match="model_prices"):
        Settings()
