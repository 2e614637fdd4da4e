"""The caller of a request: a signed-in user, the project's own app, or a run acting for its owner."""

from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from orjson import loads

LOOPBACK_PERMISSION = "loopback"


class User(Mapping[str, Any]):
    """What `@auth.authenticate` returned, readable by key and by attribute."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = {"display_name": fields["identity"], "is_authenticated": True, **fields}
        self._fields["permissions"] = list(fields.get("permissions") or ())

    @property
    def identity(self) -> str:
        return str(self._fields["identity"])

    @property
    def permissions(self) -> Sequence[str]:
        return list(self._fields["permissions"])

    @property
    def display_name(self) -> str:
        return str(self._fields["display_name"])

    @property
    def is_authenticated(self) -> bool:
        return bool(self._fields["is_authenticated"])

    def model_dump(self) -> dict[str, Any]:
        """As the user object of the official host has."""
        return {**self._fields}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fields:
            raise AttributeError(name)
        return self._fields[name]

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


class Caller(NamedTuple):
    """With no user, and not trusted, a caller gets in only where the project has no auth."""

    user: User | None = None
    trusted: bool = False

    @property
    def stored(self) -> dict[str, Any] | None:
        """The user, as kept with a run or a cron that they create."""
        if self.user is None:
            return None
        return {**self.user, "permissions": [name for name in self.user.permissions if name != LOOPBACK_PERMISSION]}


NOBODY = Caller()
TRUSTED = Caller(trusted=True)

current_caller: ContextVar[Caller] = ContextVar("towpath_acting")
"""The caller of loopback requests. Each run sets it. Where it is unset, `http.loopback` decides."""


def run_caller(stored_user: bytes | None, thread_metadata: bytes) -> Caller:
    """The caller that a run acts as: the user who created it, or else the `owner` of its thread."""
    fields = loads(stored_user) if stored_user else {"identity": loads(thread_metadata).get("owner")}
    if not isinstance(fields["identity"], str):
        return NOBODY
    return Caller(User(fields | {"permissions": [*fields.get("permissions", ()), LOOPBACK_PERMISSION]}))
