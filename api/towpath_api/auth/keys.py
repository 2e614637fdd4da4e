"""The keys of the environment, and the keys that a request offers."""

import hashlib
import hmac
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import SecretStr

SETTING = "TOWPATH_API_KEYS"
KEY = re.compile(r"[!-~]+")


class Misconfigured(ValueError):
    """Access is set up in a way that would not be safe, so the host must not start."""


@dataclass(frozen=True)
class Keys:
    """Owners by the digests of their keys. Only digests are compared, so timing tells nothing about a key."""

    owners: Mapping[bytes, str] = field(repr=False)

    def __bool__(self) -> bool:
        return bool(self.owners)

    def owner_of(self, key: str) -> str | None:
        given = digest_of(key)
        return next((owner for digest, owner in self.owners.items() if hmac.compare_digest(digest, given)), None)


def parse_keys(setting: SecretStr | None) -> Keys:
    """Read `owner:key,owner:key`. An error gives an entry's place and never its text."""
    if setting is None:
        return Keys({})
    owners: dict[bytes, str] = {}
    for place, entry in enumerate(setting.get_secret_value().strip().removesuffix(",").split(","), 1):
        owner, _, key = (part.strip() for part in entry.partition(":"))
        if not (owner and owner.isprintable() and KEY.fullmatch(key)):
            raise Misconfigured(
                f"{SETTING}: entry {place} must be owner:key, with a key of ASCII characters and no spaces."
            )
        if owners.setdefault(digest_of(key), owner) != owner:
            raise Misconfigured(f"{SETTING}: entry {place} has the same key as another owner.")
    return Keys(owners)


def keys_in(headers: Mapping[str, str]) -> list[str]:
    """What a request offers as its key."""
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    offered = (bearer if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
    return [key.strip() for key in offered if key.strip()]


def digest_of(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="backslashreplace")).digest()
