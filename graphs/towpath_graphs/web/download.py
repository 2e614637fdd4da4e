"""One GET with its redirects, within limits on size and time."""

import asyncio
import gzip
import io
import ssl
import zlib
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import httpx

from towpath.settings import WebSettings
from towpath_common.url_policy import Resolver, UrlRefused, pinned_request, system_resolver
from towpath_graphs.web.allowed import AllowedSites, page_url
from towpath_store.reading.settings import size_in_words

MOST_REDIRECTS = 10
HEADERS = {"user-agent": "Towpath", "accept": "*/*", "accept-encoding": "gzip"}


class NotFetched(Exception):
    """Its text says why, as a clause for the model."""


class Download(NamedTuple):
    """`url` is where the redirects ended."""

    url: httpx.URL
    media_type: str
    content: bytes


class Downloader:
    """Sends no cookie and no credential, and uses no proxy."""

    def __init__(self, settings: WebSettings, resolve: Resolver = system_resolver) -> None:
        self._settings = settings
        self._sites = AllowedSites(settings.web_allow, resolve)

    async def get(self, url: httpx.URL) -> Download:
        """Raises `NotFetched`."""
        tls, via = await asyncio.to_thread(_tls), ""
        try:
            async with asyncio.timeout(self._settings.web_seconds):
                for _ in range(MOST_REDIRECTS + 1):
                    if isinstance(answer := await self._ask_any_address(url, tls), Download):
                        return answer
                    via = f"it redirects to {answer[:200]}, and "
                    url = page_url(str(url.join(answer)))
            why = f"that is more than {MOST_REDIRECTS} redirects."
        except (UrlRefused, NotFetched) as refusal:
            why = str(refusal)
        except TimeoutError:
            why = f"it took longer than the limit of {self._settings.web_seconds:g} seconds."
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            why = f"no connection could be made ({str(error)[:200] or 'timed out'})."
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            why = f"the site's answer was cut short or malformed ({type(error).__name__})."
        except OSError:
            why = f"no address was found for {url.host}."
        raise NotFetched(via + why)

    async def _ask_any_address(self, url: httpx.URL, tls: ssl.SSLContext) -> Download | str:
        *others, last = await self._sites.addresses(url)
        for address in others:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await self._ask(url, address, tls)
        return await self._ask(url, last, tls)

    async def _ask(self, url: httpx.URL, address: str, tls: ssl.SSLContext) -> Download | str:
        """The page, or the place that it redirects to."""
        async with httpx.AsyncHTTPTransport(verify=tls) as transport:
            response = await transport.handle_async_request(pinned_request("GET", url, address, HEADERS))
            if response.has_redirect_location:
                return response.headers["location"]
            if (status := response.status_code) not in (200, 203):
                raise NotFetched(f"the site answered {status} {httpx.codes.get_reason_phrase(status)}".strip() + ".")
            media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
            return Download(url, media_type, await _body(response, self._settings.web_page_bytes))


async def _body(response: httpx.Response, limit: int) -> bytes:
    """httpx would decompress each chunk whole, however large it grows, so the raw bytes are read."""
    too_large = NotFetched(f"it is larger than the limit of {size_in_words(limit)}.")
    encoding = response.headers.get("content-encoding", "").strip().lower() or "identity"
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise NotFetched(f"the site compressed it as {encoding[:30]!r}, which is not read.")
    if int(response.headers.get("content-length", 0)) > limit:
        raise too_large
    received = bytearray()
    async for chunk in response.aiter_raw():
        received += chunk
        if len(received) > limit:
            raise too_large
    content = bytes(received) if encoding == "identity" else await asyncio.to_thread(_gunzip, received, limit + 1)
    if len(content) > limit:
        raise too_large
    return content


def _gunzip(packed: bytearray, most: int) -> bytes:
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(packed)).read(most)
    except (OSError, EOFError, zlib.error):
        raise NotFetched("its compressed content is damaged.") from None


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()
