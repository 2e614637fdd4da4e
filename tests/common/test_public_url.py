"""What TOWPATH_PUBLIC_URL may be, and what an app sees behind it."""

import httpx
import pytest
from fastapi import FastAPI, Request
from pydantic import TypeAdapter

from towpath_common.public_url import PublicUrl, ServedAt

pytestmark = pytest.mark.unit
read = TypeAdapter(PublicUrl).validate_python


def test_an_address_is_written_as_a_browser_writes_it():
    given = ["HTTPS://Example.com:443/", "http://[::1]:8080/a/B-c/", " "]
    assert list(map(read, given)) == ["https://example.com", "http://[::1]:8080/a/B-c", None]


@pytest.mark.parametrize(
    "given",
    ["/towpath", "example.com", "https://a@b", "https://a/b?c", "https://a//b", "https://a/..", "http://a:99999"],
)
def test_anything_else_is_refused_with_an_example(given):
    with pytest.raises(ValueError, match=r"like https://example\.com/towpath"):
        read(given)


async def test_the_prefix_is_taken_off_once_and_only_as_whole_segments():
    url, app = "https://example.com/job", FastAPI()
    app.add_middleware(ServedAt, url=url)

    @app.get("/{rest:path}")
    async def seen(request: Request):
        return [str(request.base_url), request.scope["path"]]

    async with httpx.AsyncClient(transport=httpx.ASGITransport(ServedAt(app, url)), base_url="http://inner") as http:
        for asked, path in {"/job": "/", "/job/jobs": "/jobs", "/jobs": "/jobs", "/job/job/a": "/job/a"}.items():
            assert (await http.get(asked)).json() == [f"{url}/", path]
