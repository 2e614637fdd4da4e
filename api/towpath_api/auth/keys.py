"""API keys, and the sign-in cookies that are made from them. A cookie is not stored, and ends with its key."""

import hashlib
import hmac
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import SecretStr

SETTING = "TOWPATH_API_KEYS"
KEY = re.compile(r"[!-~]+")
COOKIE = re.compile(r"v1\.([0-9]{1,12})\.([0-9a-f]{64})")


class Misconfigured(ValueError):
    """Access is set up in a way that would not be safe, so the host must not start."""


@dataclass(frozen=True)
class Keys:
    """Owners by the digests of their keys. Only digests are compared, so timing tells nothing about a key."""

    owners: Mapping[bytes, str] = field(repr=False)

    def __bool__(self) -> bool:
        return bool(self.owners)

    def owner_of(self, key: str) -> str | None:
        given = _digest(key)
        return next((owner for digest, owner in self.owners.items() if hmac.compare_digest(digest, given)), None)

    def owner_of_request(self, headers: Mapping[str, str]) -> str | None:
        """One good key is enough, since the SDK adds a LangSmith key by itself. Two owners' keys are refused."""
        owners = {owner for key in keys_in(headers) if (owner := self.owner_of(key))}
        return owners.pop() if len(owners) == 1 else None

    def owner_of_cookie(self, cookie: str, now: float) -> str | None:
        if (parts := COOKIE.fullmatch(cookie)) and now < (expires := int(parts[1])):
            for digest, owner in self.owners.items():
                if hmac.compare_digest(_signature(digest, owner, expires), parts[2]):
                    return owner
        return None

    def cookie_for(self, key: str, expires: int) -> str | None:
        """None if it is nobody's key."""
        owner = self.owner_of(key)
        return f"v1.{expires}.{_signature(_digest(key), owner, expires)}" if owner else None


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
        if owners.setdefault(_digest(key), owner) != owner:
            raise Misconfigured(f"{SETTING}: entry {place} has the same key as another owner.")
    return Keys(owners)


def keys_in(headers: Mapping[str, str]) -> list[str]:
    """What a request offers as its key."""
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    offered = (bearer if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
    return [key.strip() for key in offered if key.strip()]


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="backslashreplace")).digest()


def _signature(digest: bytes, owner: str, expires: int) -> str:
    return hmac.new(digest, f"towpath sign-in:{owner}:{expires}".encode(), "sha256").hexdigest()
