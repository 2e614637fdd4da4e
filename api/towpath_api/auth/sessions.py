"""Sign-ins to the pages. A cookie holds the key, encrypted with a secret that only its session's record has.

So the store learns nothing about the key, and a cookie is of no use once the record is deleted.
"""

import re
import secrets
import time

from cryptography.fernet import Fernet, InvalidToken

from towpath_api.background import detached
from towpath_api.host.local import LocalHost
from towpath_store.namespaces import SESSIONS, owner_label

COOKIE_VALUE = re.compile(r"(?P<id>[0-9a-f]{32})\.(?P<sealed>[\w-]+)", re.ASCII)
MOST_SESSIONS = 100
"""For one holder. Signing in once more ends the oldest."""


class Sessions:
    """Nothing is cached, so signing out counts at once on every replica."""

    def __init__(self, host: LocalHost) -> None:
        self._host = host

    async def begin(self, key: str, holder: str, seconds: int) -> str:
        """The cookie of a new session."""
        store, label, now = self._host.store, owner_label(holder), time.time()
        held = await store.search(SESSIONS, {"holder": label})
        surplus = sorted(held, key=lambda each: held[each]["expires"], reverse=True)[MOST_SESSIONS - 1 :]
        await store.delete(SESSIONS, surplus)
        session_id, secret = secrets.token_hex(16), Fernet.generate_key()
        await store.put(SESSIONS, session_id, {"holder": label, "expires": now + seconds, "secret": secret.decode()})
        return f"{session_id}.{Fernet(secret).encrypt(key.encode()).decode().rstrip('=')}"

    async def key_of(self, cookie: str) -> str | None:
        """The key that was signed in with, or None if the session has ended."""
        parts = COOKIE_VALUE.fullmatch(cookie)
        session = await detached(self._host.store.get(SESSIONS, parts["id"])) if parts else None
        if not (parts and session) or session["expires"] <= time.time():
            return None
        try:
            return Fernet(session["secret"]).decrypt(parts["sealed"] + "=" * (-len(parts["sealed"]) % 4)).decode()
        except InvalidToken:
            return None

    async def end(self, cookie: str) -> None:
        if parts := COOKIE_VALUE.fullmatch(cookie):
            await self._host.store.delete(SESSIONS, [parts["id"]])

    async def delete_expired(self) -> None:
        expired = await self._host.store.search(SESSIONS, {"expires": {"$lte": time.time()}})
        await self._host.store.delete(SESSIONS, list(expired))
