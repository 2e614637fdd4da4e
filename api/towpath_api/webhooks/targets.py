"""Which addresses a webhook may be sent to."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

import httpx

from towpath_api.problems import Invalid

Resolver = Callable[[str], Awaitable[list[str]]]
"""Gives a host name's addresses, or raises `OSError`."""

PORTS = {"http": 80, "https": 443}
HOST = re.compile(rb"[\w.:-]{1,253}")
GLOBAL_UNICAST = IPv6Network("2000::/3")
NAT64 = IPv6Network("64:ff9b::/96")
ALLOW_IT = "To allow it, add its host to TOWPATH_WEBHOOK_ALLOW_HOSTS on the server."


async def system_resolver(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


class Guard:
    """`allow_hosts` is comma-separated. An item is a host, for any port, or `host:port`."""

    def __init__(self, allow_hosts: str, resolve: Resolver) -> None:
        self._allowed = {host.strip().lower() for host in allow_hosts.split(",")}
        self._resolve = resolve

    async def addresses(self, url: httpx.URL) -> list[str]:
        """The addresses that may be connected to. Raises `Invalid` if any of the host's may not."""
        host = url.raw_host.decode()
        names = {host, url.host, f"[{host}]"}
        allowed = bool(self._allowed & {*names, *(f"{name}:{url.port or PORTS[url.scheme]}" for name in names)})
        if url.scheme != "https" and not allowed:
            raise Invalid(f"webhook: plain HTTP is refused. Use https. {ALLOW_IT}")
        found = await self._resolve(host)
        if not allowed and not all(_is_public(ip_address(address)) for address in found):
            raise Invalid(f"webhook: {host[:100]} is a loopback or private address. {ALLOW_IT}")
        return found


def parse_target(text: str) -> httpx.URL:
    """Raises `Invalid`, without repeating the URL, whose path may be a secret."""
    try:
        url = httpx.URL(text.strip())
        whole = url.scheme in PORTS and url.host and HOST.fullmatch(url.raw_host) and 0 <= (url.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError):
        whole = False
    if not whole:
        raise Invalid("webhook: it must be an absolute URL, such as https://example.com/hooks/towpath.")
    if url.userinfo:
        raise Invalid("webhook: the URL must not hold a user name or password. Verify the signature instead.")
    return url


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return _is_public(inner)
        return address.is_global and address in GLOBAL_UNICAST
    return address.is_global and not address.is_multicast
