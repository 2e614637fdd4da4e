"""What must stay true for as long as a request is open. `http/lost_access.py` ends it otherwise."""

from collections.abc import Awaitable, Callable

from starlette.types import Scope

Recheck = Callable[[], Awaitable[object]]
"""It returns None once the caller's access has ended."""


def rechecks_of(scope: Scope) -> list[Recheck]:
    """They are kept in the request's state, which every copy of its scope shares."""
    rechecks: list[Recheck] = scope.setdefault("state", {}).setdefault("towpath_rechecks", [])
    return rechecks
