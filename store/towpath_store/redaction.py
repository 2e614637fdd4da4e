"""Keeps the process's secrets out of error text."""

import os
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from towpath_store.remote_credentials import REMOTE_CREDENTIALS

SECRET_NAME = re.compile(r"(KEYS?|TOKEN|SECRET|PASSWORD)$")
SHORTEST = 8
LONGEST_ERROR = 2_000


def _secrets() -> Iterator[str]:
    values = [value for name, value in os.environ.items() if SECRET_NAME.search(name)]
    values += [entry.partition("=")[2] for entry in os.environ.get("TOWPATH_NOTIFY", "").split()]
    for credentials in REMOTE_CREDENTIALS.values():
        values += [*credentials.headers.values(), urlsplit(credentials.url).password or ""]
    for value in values:
        yield value
        yield value.rpartition(" ")[2]  # "Bearer key"
        yield from (pair.partition(":")[2] for pair in value.split(","))  # "owner:key,owner:key"


def redact(text: str) -> str:
    """Return an error's text with known secrets masked, cut to a length that a page can show."""
    for secret in sorted({secret for secret in _secrets() if len(secret) >= SHORTEST}, key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return text[:LONGEST_ERROR]
