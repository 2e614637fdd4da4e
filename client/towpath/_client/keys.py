"""An admin's operations on keys."""

from towpath._client.base import BaseClient, parsed, segment
from towpath._client.sans_io import Operation, Steps
from towpath._client.upload import checked
from towpath.models.keys import Key, KeyList, KeySpec, NewKey, Role


class KeyOperations(BaseClient):
    """`/v1/keys`."""

    @Operation
    def create_key(self, name: str, *, owner: str | None = None, role: Role = "member") -> Steps[NewKey]:
        """Make a key, by default for the caller's own owner. Its `key` cannot be asked for again."""
        spec = checked(KeySpec, {"name": name, "owner": owner, "role": role})
        return parsed(NewKey, (yield from self._call("POST", "/v1/keys", json=spec.model_dump())))

    @Operation
    def keys(self) -> Steps[list[Key]]:
        """Every owner's keys."""
        return (yield from self._read(KeyList, "/v1/keys")).items

    @Operation
    def revoke_key(self, name: str) -> Steps[None]:
        """End a key, with its sessions and its open streams."""
        yield from self._call("DELETE", f"/v1/keys/{segment(name)}")
