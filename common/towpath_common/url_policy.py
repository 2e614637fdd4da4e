"""Which addresses a webhook or a fetch may reach. No refusal repeats the URL, whose path may be a secret."""

import asyncio
import contextlib
import re
import socket
from collections.abc import Awaitable, Callable, Sequence
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

import httpx

Resolver = Callable[[str], Awaitable[Sequence[str]]]
"""Gives a host name's addresses, or raises `OSError`."""

CONNECT_SECONDS = 5
_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(rb"[\w.:-]{1,253}")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
_ALLOW_IT = "To allow it, add its host to TOWPATH_WEBHOOK_ALLOW_HOSTS on the server."


class UrlRefused(Exception):
    """The URL is malformed, or its host may not be reached."""


async def system_resolver(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


class UrlPolicy:
    """Lets through HTTPS to public addresses, and anything to a host that is allowed by name.

    `allow_hosts` is comma-separated. An item is a host, for any port, or `host:port`.
    """

    def __init__(self, allow_hosts: str, resolve: Resolver = system_resolver, *, how_to_allow: str = _ALLOW_IT) -> None:
        self._allowed = {host.strip().lower() for host in allow_hosts.split(",")}
        self._resolve = resolve
        self._how_to_allow = how_to_allow

    def check(self, url: httpx.URL) -> None:
        """Refuse what can be told without looking the host up."""
        if self.allows_by_name(url):
            return
        if url.scheme != "https":
            raise UrlRefused(f"plain HTTP is refused. Use https. {self._how_to_allow}")
        private = f".{url.host.rstrip('.')}".endswith(".localhost")
        with contextlib.suppress(ValueError):
            private = not _is_public(ip_address(url.host))
        if private:
            raise self._private(url)

    async def addresses(self, url: httpx.URL) -> Sequence[str]:
        """The addresses to connect to, whatever the name resolves to later. It is refused if any is not allowed."""
        self.check(url)
        found = await self._resolve(url.raw_host.decode())
        if not self.allows_by_name(url) and not all(_is_public(ip_address(address)) for address in found):
            raise self._private(url)
        return found

    def allows_by_name(self, url: httpx.URL) -> bool:
        host = url.raw_host.decode()
        names = {host, url.host, f"[{host}]"}
        return bool(self._allowed & {*names, *(f"{name}:{url.port or _PORTS[url.scheme]}" for name in names)})

    def _private(self, url: httpx.URL) -> UrlRefused:
        return UrlRefused(f"{url.raw_host.decode()[:100]} is a loopback or private address. {self._how_to_allow}")


def parse_url(text: str) -> httpx.URL:
    """An absolute HTTP or HTTPS URL."""
    with contextlib.suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text.strip())
        if url.scheme in _PORTS and url.host and _HOST.fullmatch(url.raw_host) and 0 <= (url.port or 0) < 2**16:
            return url
    raise UrlRefused("it must be an absolute URL, such as https://example.com/hooks/towpath.")


def pinned_request(
    method: str, url: httpx.URL, address: str, headers: dict[str, str], body: bytes | None = None
) -> httpx.Request:
    """A request that connects to an address which was checked. The certificate must still be the host's."""
    return httpx.Request(
        method,
        url.copy_with(host=address),
        headers={"host": url.netloc.decode(), **headers},
        content=body,
        extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": CONNECT_SECONDS}},
    )


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return _is_public(inner)
        return address.is_global and address in _GLOBAL_UNICAST
    return address.is_global and not address.is_multicast
