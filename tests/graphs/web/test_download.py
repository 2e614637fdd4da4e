"""Every connection goes to the test's own loopback server, and every name is resolved by the test."""

import gzip
import time

import pytest

from tests.support.receiver import page, redirect
from towpath.settings import WebSettings
from towpath_graphs.web.allowed import page_url
from towpath_graphs.web.download import Downloader, NotFetched

LIMIT = 10_000


class Site:
    def __init__(self, receiver):
        self.receiver, self.looked_up = receiver, []

    def serving(self, *answers):
        return self.receiver.inbox(*answers, origin="http://site.test")

    async def resolve(self, host):
        self.looked_up.append(host)
        if host == "gone.test":
            raise OSError("no such name")
        return ["127.0.0.1"]

    async def get(self, url, seconds=30):
        allow = f"site.test:{self.receiver.server_port},inside.test,gone.test"
        settings = WebSettings(web_allow=allow, web_page_bytes=LIMIT, web_seconds=seconds)
        return await Downloader(settings, self.resolve).get(page_url(url))


@pytest.fixture
def site(receiver):
    return Site(receiver)


async def test_each_request_goes_to_the_address_that_was_checked_and_carries_no_cookie(site):
    content = b"x" * LIMIT
    moved = page("", status=301, location="?page=2#top", set_cookie="id=1")
    inbox = site.serving(moved, page(gzip.compress(content), "Text/Plain; charset=utf-8", content_encoding="gzip"))
    url, media_type, body = await site.get(inbox.url)
    assert (str(url), media_type, body) == (f"{inbox.url}?page=2", "text/plain", content)
    assert site.looked_up == ["site.test"] * 2
    assert inbox.received[1].headers["host"] == f"site.test:{site.receiver.server_port}"
    assert "cookie" not in inbox.received[1].headers


@pytest.mark.parametrize(
    ("origin", "why"),
    [
        ("http://other.test", r"other\.test:\d+ is not among"),
        ("https://inside.test", "inside.test is a loopback or private address"),
        ("http://inside.test", "plain HTTP"),
        ("https://gone.test", "no address was found for gone.test"),
        ("ftp://site.test", "it is not a whole HTTP"),
    ],
)
async def test_a_redirect_is_checked_like_the_first_url(site, origin, why):
    target = site.receiver.inbox(page("Secret."), origin=origin)
    with pytest.raises(NotFetched, match=f"it redirects to {target.url}, and {why}"):
        await site.get(site.serving(redirect(target.url)).url)
    assert target.received == []


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (page("x", content_length=LIMIT + 1), "larger than the limit of 10,000 bytes"),
        (page("x" * (LIMIT + 1), content_length=None), "larger than the limit"),
        (page(gzip.compress(bytes(5_000_000)), content_encoding="gzip"), "larger than the limit"),
        (page(gzip.compress(b"Whole.")[:-5], content_encoding="gzip"), "damaged"),
        (page("x", content_encoding="br"), "compressed it as 'br'"),
        (page("Half", content_length=100), "cut short"),
        (page("Part", status=206), "answered 206"),
        (page("No.", status=404), "answered 404 Not Found"),
        (redirect("?again"), "more than 10 redirects"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_answer_is_refused_with_its_cause(site, answer, why):
    with pytest.raises(NotFetched, match=why):
        await site.get(site.serving(answer).url)


async def test_a_page_that_trickles_is_given_up_at_the_limit_of_time(site):
    def trickle(handler):
        handler.reply(200, content_length=None)
        for _ in range(200):
            handler.wfile.write(b"x")
            time.sleep(0.05)

    with pytest.raises(NotFetched, match=r"limit of 0\.3 seconds"):
        await site.get(site.serving(trickle).url, seconds=0.3)
