"""The start of the links in an answer."""

from fastapi import Request


def base_url(request: Request) -> str:
    """The address that the caller used, so that links work for them."""
    return str(request.base_url).rstrip("/")
