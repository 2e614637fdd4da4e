"""The URLs and headers of remote workers, which stay in this process's memory."""

from urllib.parse import urlsplit

from pydantic import BaseModel


class Credentials(BaseModel):
    """How to reach a remote worker. These are never stored or served."""

    url: str
    headers: dict[str, str]


KEYRING: dict[tuple[str, str], Credentials] = {}
"""By worker name and public URL. Every process that serves the API also loads the graphs, which fill it."""


def public_url(url: str) -> str:
    """The URL without a user, a password or a query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
