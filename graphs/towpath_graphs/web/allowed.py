"""Which URLs `TOWPATH_WEB_ALLOW` lets an agent fetch, and at which addresses."""

import re
from collections.abc import Sequence

import httpx

from towpath_common.url_policy import Resolver, UrlPolicy, UrlRefused, parse_url, system_resolver

LONGEST_URL = 2_000
_MAY_BE_PRIVATE = re.compile(r".+:\d+|[\d.]+|\[.+\]|localhost")
_ALLOW_IT = "Only the server's operator can allow it, by adding its host:port to TOWPATH_WEB_ALLOW."


class AllowedSites:
    """A name or a pattern allows HTTPS to public addresses, since the site's owner decides what the name resolves to.

    An entry with a port, an address or `localhost` is allowed as a webhook's host is: at any address, and over HTTP.
    """

    def __init__(self, entries: Sequence[str], resolve: Resolver = system_resolver) -> None:
        self._entries = entries
        trusted = ",".join(filter(_MAY_BE_PRIVATE.fullmatch, entries))
        self._policy = UrlPolicy(trusted, resolve, how_to_allow=_ALLOW_IT)

    async def addresses(self, url: httpx.URL) -> Sequence[str]:
        """Raises `UrlRefused`. A name that is not listed is never looked up, since a lookup can carry data out."""
        hosts = {url.host.removesuffix("."), url.raw_host.decode().removesuffix(".")}
        listed = any(_matches(host, entry) for host in hosts for entry in self._entries)
        if not listed and not self._policy.allows_by_name(url):
            raise UrlRefused(f"{url.netloc.decode()} is not among the sites that this server allows.")
        return await self._policy.addresses(url)


def page_url(text: str) -> httpx.URL:
    """A URL without its fragment. Raises `UrlRefused`."""
    if len(text) > LONGEST_URL:
        raise UrlRefused(f"a URL can have at most {LONGEST_URL:,} characters.")
    try:
        url = parse_url(text)
    except UrlRefused:
        raise UrlRefused("it is not a whole HTTP or HTTPS URL, such as https://example.com/page.") from None
    if url.userinfo:
        raise UrlRefused("a URL must not hold a user name or password.")
    return url.copy_with(raw_path=url.raw_path, fragment=None)


def _matches(host: str, entry: str) -> bool:
    return host.endswith(entry[1:]) if entry.startswith("*") else host == entry
