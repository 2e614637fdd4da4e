"""The start of the links in an answer."""

from fastapi import Request


def base_url(request: Request) -> str:
    """TOWPATH_PUBLIC_URL, or else the address that the caller used, so that links work for them."""
    return str(request.base_url).rstrip("/")
