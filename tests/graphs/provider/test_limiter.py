"""The limiter's rules, against simulated providers on a simulated clock, and its counts in a real Redis."""

import heapq
import uuid

import pytest
from pydantic import ValidationError

from tests.support.services import Redis
from towpath.settings import ModelLimits, Settings
from towpath_graphs.provider.endpoints import Endpoint
from towpath_graphs.provider.errors import ProviderError
from towpath_graphs.provider.limiter_counts import RedisCounts
from towpath_graphs.provider.limiter_state import LEASE_SECONDS, LimiterState

NONE = ModelLimits()
REFUSED, DOWN = ProviderError("rate_limited", "429"), ProviderError("down", "500")


def simulate(accepts, *, calls=150, width=100, latency=1.0, limits=NONE, error=REFUSED, tokens=100):
    """Return when each accepted call started, and the refusals. `accepts` gets the time, the starts and those open."""
    state, now, flying, starts, refusals, answered = LimiterState(), 1000.0, [], [], 0, 0
    while answered < calls:
        now += 0.01
        while flying and flying[0][0] <= now:
            _, started, accepted = heapq.heappop(flying)
            state.ended(started)
            if accepted:
                state.answered(started)
                answered += 1
            else:
                state.failed(str(refusals), error, started, now)
                refusals += 1
        state.count_calls("process", len(flying), now)
        if len(flying) < min(width, calls - answered) and not state.admit(limits, tokens, now):
            accepted = accepts(now - 1000, starts, sum(each[2] for each in flying))
            starts += [now - 1000] * accepted
            heapq.heappush(flying, (now + (latency if accepted else 0.05), now, accepted))
    return starts, refusals


def sliding(calls, seconds):
    return lambda now, starts, _: len(starts) < calls or starts[-calls] <= now - seconds


def fixed(calls, seconds):
    return lambda now, starts, _: len(starts) < calls or starts[-calls] // seconds < now // seconds


@pytest.mark.parametrize(
    ("accepts", "least_seconds"),
    [
        (sliding(2, 1), 75),
        (sliding(20, 1), 7.5),
        (sliding(30, 10), 50),
        (sliding(20, 60), 450),
        (fixed(5, 1), 30),
        (fixed(60, 60), 150),
        (fixed(10, 60), 900),
        (lambda now, starts, busy: busy < 2, 75),
        (lambda now, starts, busy: busy < 10, 15),
    ],
)
def test_an_unstated_limit_is_found_and_used(accepts, least_seconds):
    starts, refusals = simulate(accepts)
    assert refusals < len(starts)
    assert starts[-1] < 2 * least_seconds


def test_a_limit_that_is_lifted_is_forgotten():
    starts, _ = simulate(lambda now, *_: now > 3, calls=600)
    assert starts[-1] - starts[-101] < 1.5


def test_a_provider_that_is_down_gets_one_probe_at_a_time():
    starts, refusals = simulate(lambda now, *_: now > 600, error=DOWN)
    assert refusals < 140
    assert starts[1] - starts[0] >= 1  # until the probe was answered
    assert starts[-1] < 615


@pytest.mark.parametrize(
    ("limits", "accepts", "seconds"),
    [
        (ModelLimits(rpm=30), sliding(30, 59.99), 300),
        (ModelLimits(tpm=6000), sliding(60, 59.99), 150),
        (ModelLimits(concurrency=5), lambda now, starts, busy: busy < 5, 30),
    ],
)
def test_stated_limits_are_kept_and_used(limits, accepts, seconds):
    starts, refusals = simulate(accepts, limits=limits)
    assert (refusals, starts[-1]) == (0, pytest.approx(seconds, rel=0.05))


def test_one_failing_request_holds_up_no_other():
    state = LimiterState()
    for now in range(10):
        state.failed("the same", DOWN, now, now)
    assert state.admit(NONE, 1, 9) is None
    state.failed("another", DOWN, 9, 9)
    assert state.admit(NONE, 1, 9).reason == "outage"


def test_a_dead_runners_calls_stop_counting():
    state, limits = LimiterState(), ModelLimits(concurrency=2)
    state.count_calls("dead", 2, 100)
    assert state.admit(limits, 1, 101)
    state.count_calls("alive", 0, later := 101 + LEASE_SECONDS)
    assert state.admit(limits, 1, later) is None


@pytest.mark.services
async def test_without_redis_a_process_goes_on_from_what_it_last_knew(tmp_path):
    redis, key = Redis(tmp_path), uuid.uuid4().hex
    redis.start()
    counts = RedisCounts(redis.url)

    def admit(state, now):
        return state.admit(ModelLimits(rpm=1), 1, now)

    try:
        assert await counts.update(key, admit) is None
        assert redis.connect().exists(f"towpath:limiter:{key}")
    finally:
        redis.stop()
    assert (await counts.update(key, admit)).reason == "model_limits"
    assert await counts.update(f"another {key}", admit) is None


@pytest.mark.parametrize("name", ["openai:qwen3:8b", "qwen3:8b", "ollama:qwen3:8b"])
def test_the_setting_names_a_model_with_or_without_its_provider(name):
    stated = Settings(model_limits=f'{{"{name}": {{"rpm": 5}}}}').model_limits
    assert Endpoint("openai", "qwen3:8b", "").limits_in(stated).rpm == 5
    assert Endpoint("openai", "qwen3:32b", "").limits_in(stated) == NONE


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("LIMITS", "{rpm: 5}", "Invalid JSON"),
        ("LIMITS", '{"rpm": 5}', "rpm: Input should be an object"),
        ("LIMITS", '{"m": {"rmp": 5}}', "m.rmp: is not a known key"),
        ("LIMITS", '{"m": {"concurrency": 0}}', "m.concurrency: Input should be greater than 0"),
        ("TIMEOUT", "0", "greater than 0"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value, cause):
    monkeypatch.setenv(f"TOWPATH_MODEL_{name}", value)
    with pytest.raises(ValidationError, match=f"(?s)model_{name.lower()}.*{cause}"):
        Settings()
