"""Nothing here connects, and every name is resolved by the test."""

import pytest
from pydantic import ValidationError

from towpath.settings import WebSettings
from towpath_common.url_policy import UrlRefused
from towpath_graphs.web.allowed import AllowedSites, page_url

pytestmark = pytest.mark.unit

PUBLIC = "93.184.216.34"


async def addresses(allow, url, found=(PUBLIC,), looked_up=None):
    async def resolve(host):
        ([] if looked_up is None else looked_up).append(host)
        return list(found)

    return await AllowedSites(WebSettings(web_allow=allow).web_allow, resolve).addresses(page_url(url))


@pytest.mark.parametrize(
    ("allow", "url"),
    [
        (" Example.com , *.gov,", "https://EXAMPLE.com./a?b#c"),
        ("example.com,*.gov", "https://data.census.gov/"),
        ("*", "https://any.test:8443/"),
        ("bücher.test", "https://xn--bcher-kva.test/"),
        ("xn--bcher-kva.test", "https://bücher.test/"),
        ("example.com:80", "http://example.com/"),
    ],
)
async def test_a_listed_site_is_allowed(allow, url):
    assert await addresses(allow, url) == [PUBLIC]


@pytest.mark.parametrize(
    ("url", "why"),
    [
        *((f"https://{host}/", "not among") for host in ("www.example.com", "example.com.other.test", "notgov")),
        ("https://wiki.test:9/", "not among"),
        ("https://other.test/?example.com#.gov", "not among"),
        ("https://example.com@other.test/", "user name"),
        ("http://example.com/", "plain HTTP.*TOWPATH_WEB_ALLOW"),
        ("file:///notes.txt", "not a whole HTTP"),
        ("example.com/page", "not a whole HTTP"),
        (f"https://example.com/{'a' * 2000}", "at most 2,000"),
    ],
    ids=lambda value: value[:40],
)
async def test_any_other_url_is_refused_before_its_name_is_looked_up(url, why):
    looked_up = []
    with pytest.raises(UrlRefused, match=why):
        await addresses("example.com,*.gov,wiki.test:443", url, looked_up=looked_up)
    assert looked_up == []


@pytest.mark.parametrize("allow", ["*", "*.test", "wiki.test"])
@pytest.mark.parametrize("private", ["127.0.0.1", "10.0.0.5", "::ffff:192.168.0.1", "fe80::1"])
async def test_a_name_may_lead_to_a_private_address_only_if_it_is_listed_with_its_port(allow, private):
    with pytest.raises(UrlRefused, match="private address"):
        await addresses(allow, "https://wiki.test/", [PUBLIC, private])
    assert await addresses(f"{allow},wiki.test:443", "https://wiki.test/", [private]) == [private]


@pytest.mark.parametrize("allow", ["https://example.com", "example.com/docs", "*example.com", "a.test b.test", "*:80"])
def test_an_entry_that_would_match_nothing_is_an_error(allow):
    with pytest.raises(ValidationError, match=r"Write it like example\.com"):
        WebSettings(web_allow=allow)
