"""The URLs and headers of remote workers, which stay in this process's memory."""

from urllib.parse import urlsplit

from pydantic import BaseModel


class RemoteCredentials(BaseModel):
    """How to reach a remote worker. These are never stored or served."""

    url: str
    headers: dict[str, str]


REMOTE_CREDENTIALS: dict[tuple[str, str], RemoteCredentials] = {}
"""By worker name and public URL. Every process that serves the API also loads the graphs, which fill it."""


def public_url(url: str) -> str:
    """The URL without a user, a password or a query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
