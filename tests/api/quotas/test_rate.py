import pytest

from towpath_api.errors import RateLimited
from towpath_api.quotas.rate import ConnectionLimiter, RateLimiter

pytestmark = pytest.mark.unit


def test_a_connection_counts_against_its_caller_until_it_ends_however_it_ends():
    limiter = ConnectionLimiter(1)
    with limiter.hold("a"), limiter.hold("b"), pytest.raises(RateLimited, match="OWNER_STREAMS"), limiter.hold("a"):
        pass
    with pytest.raises(OSError, match="gone"), limiter.hold("a"):
        raise OSError("gone")
    with limiter.hold("a"):
        pass


def test_a_rate_allows_a_burst_and_then_its_pace():
    rate = RateLimiter(4)
    for _ in range(8):
        rate.spend("a", 100)
    with pytest.raises(RateLimited, match="TOWPATH_MAX_REQUESTS_PER_SECOND") as refused:
        rate.spend("a", 100)
    rate.spend("b", 100)
    rate.spend("a", 100 + refused.value.seconds)
