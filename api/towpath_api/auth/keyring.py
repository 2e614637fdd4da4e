"""A server's keys: those of the environment, and those that admins have made, of which only hashes are stored.

Nothing is cached, so a key that is made or revoked counts at once on every replica.
"""

import logging
import re
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

from towpath.models.keys import Key, KeySpec, NewKey
from towpath.settings import ApiSettings
from towpath_api.auth.caller import Caller
from towpath_api.auth.keys import SETTING, digest_of, parse_keys
from towpath_api.background import detached
from towpath_api.errors import Conflict, NotFound
from towpath_api.host.local import LocalHost
from towpath_api.host.locks import NamedLocks
from towpath_store.namespaces import KEYS

log = logging.getLogger(__name__)

MADE_KEY = re.compile(r"tp_[0-9a-f]{64}")


class Keyring:
    """Finds who holds a key, and makes, lists and revokes keys."""

    def __init__(self, settings: ApiSettings, host: LocalHost) -> None:
        self.environment = parse_keys(settings.api_keys)
        self._admins = settings.admins
        self._host = host
        self._locks = NamedLocks()

    async def holder_of(self, offered: Sequence[str]) -> Caller | None:
        """One good key is enough, since the SDK adds a LangSmith key by itself. Two callers' keys are refused."""
        callers = {caller for key in set(offered) if (caller := await self._holder(key))}
        return callers.pop() if len(callers) == 1 else None

    async def search(self) -> list[Key]:
        """Every key, by owner and name. An owner's keys from the environment are one entry."""
        callers = [Caller.named_after(owner, self._admins) for owner in set(self.environment.owners.values())]
        given = [Key(name=each.owner, owner=each.owner, role=each.role, source="environment") for each in callers]
        return sorted([*given, *(await self._stored()).values()], key=lambda key: (key.owner, key.name))

    async def create(self, spec: KeySpec, admin: Caller) -> NewKey:
        key = Key(
            name=spec.name,
            owner=spec.owner or admin.owner,
            role=spec.role,
            created_at=datetime.now(UTC),
            created_by=admin.name,
        )
        secret, alone = f"tp_{secrets.token_hex(32)}", (await self._host.features()).single_process
        async with self._locks.hold("keys", None if alone else self._host.client):
            for known in await self.search():
                if known.name.casefold() == key.name.casefold():
                    raise Conflict(f"There is a key named {known.name!r} already.", "name")
            await self._host.store.put(KEYS, digest_of(secret).hex(), key.model_dump(mode="json"))
        log.info("%r made the key %r, a %s of %r.", admin.name, key.name, key.role, key.owner)
        return NewKey(**dict(key), key=secret)

    async def revoke(self, name: str, admin: Caller) -> None:
        if digests := [digest for digest, key in (await self._stored()).items() if key.name == name]:
            await self._host.store.delete(KEYS, digests)
            log.info("%r revoked the key %r.", admin.name, name)
        elif name in self.environment.owners.values():
            raise Conflict(f"The key {name!r} is from {SETTING}. Remove it there, and restart the server.")
        else:
            raise NotFound(f"There is no key named {name[:100]!r}.")

    async def _holder(self, key: str) -> Caller | None:
        if owner := self.environment.owner_of(key):
            return Caller.named_after(owner, self._admins)
        if MADE_KEY.fullmatch(key) and (stored := await detached(self._host.store.get(KEYS, digest_of(key).hex()))):
            return Caller(stored["owner"], stored["name"], stored["role"])
        return None

    async def _stored(self) -> dict[str, Key]:
        return {digest: Key.model_validate(value) for digest, value in (await self._host.store.search(KEYS)).items()}
