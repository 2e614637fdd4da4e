"""A server's keys: those of the environment, and those that admins have made."""

from towpath.models.keys import Key
from towpath.settings import ApiSettings
from towpath_api.auth.caller import Caller
from towpath_api.auth.keys import parse_keys
from towpath_api.host.local import LocalHost


class Keyring:
    def __init__(self, settings: ApiSettings, host: LocalHost) -> None:
        self.environment = parse_keys(settings.api_keys)
        self._admins = settings.admins
        self._host = host

    async def search(self) -> list[Key]:
        """Every key, by owner and name. An owner's keys from the environment are one entry."""
        callers = [Caller.named_after(owner, self._admins) for owner in sorted(set(self.environment.owners.values()))]
        return [Key(name=each.owner, owner=each.owner, role=each.role, source="environment") for each in callers]
