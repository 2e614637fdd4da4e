"""The project's `langgraph_sdk.Auth`: who a request is from, and what they may reach."""

import inspect
import logging
from collections.abc import Callable, Mapping
from typing import Any

from langgraph_sdk import Auth
from starlette.requests import Request

from towpath_common import sdk_auth
from towpath_server.auth.caller import NOBODY, Caller, User
from towpath_server.encoding import Json
from towpath_server.errors import Forbidden, StartupError, Unauthenticated
from towpath_server.project.config import Project
from towpath_server.project.loading import load_object
from towpath_server.storage.filters import Filter

logger = logging.getLogger(__name__)

_ACTIONS = {
    "threads": ("create", "read", "update", "delete", "search", "create_run"),
    "assistants": ("create", "read", "update", "delete", "search"),
    "crons": ("create", "read", "update", "delete", "search"),
    "store": ("put", "get", "search", "delete", "list_namespaces"),
}


class Authorizer:
    """With no auth in the project, everyone may do everything."""

    def __init__(self, project: Project) -> None:
        self._authenticate: Callable[..., Any] | None = None
        if project.auth is None:
            return
        auth = load_object(project, project.auth.path, "the auth object")
        if not isinstance(auth, Auth) or (authenticate := sdk_auth.authenticator(auth)) is None:
            raise StartupError(f"{project.auth.path} must be a langgraph_sdk.Auth with an @auth.authenticate function.")
        parameters = inspect.signature(authenticate).parameters
        if unknown := [n for n, p in parameters.items() if n not in sdk_auth.ARGUMENTS and p.default is p.empty]:
            offered = ", ".join(sdk_auth.ARGUMENTS)
            raise StartupError(f"@auth.authenticate asks for '{unknown[0]}'. It can have: {offered}.")
        self._authenticate = authenticate
        self._wants = [name for name in parameters if name in sdk_auth.ARGUMENTS]
        self._auth = auth  # its handlers are looked up at each call, since the project's app may add some as it starts
        pairs = [(resource, action) for resource, actions in _ACTIONS.items() for action in actions]
        if unguarded := [".".join(pair) for pair in pairs if self._handler(*pair) is None]:
            logger.warning("No @auth.on handler covers these, so any signed-in user may: %s", ", ".join(unguarded))

    async def identify(self, request: Request) -> Caller:
        """The caller of a request from outside."""
        if self._authenticate is None:
            return NOBODY
        try:
            found = self._authenticate(**{name: sdk_auth.ARGUMENTS[name](request) for name in self._wants})
            user = _as_user(await found if inspect.isawaitable(found) else found)
        except AssertionError as error:
            raise Unauthenticated(str(error) or "Unauthorized") from error
        if user is None or not user.is_authenticated:
            raise Unauthenticated("Unauthorized")
        return Caller(user)

    def require_identity(self, caller: Caller) -> None:
        """Refuse a caller who has no identity, if the project has auth."""
        if self._authenticate is not None and caller.user is None and not caller.trusted:
            raise Unauthenticated("This loopback call acts for no one: its run has no user, and its thread no `owner`.")

    async def allow(self, caller: Caller, resource: str, action: str, value: Json) -> Filter:
        """Ask the handler, which may change `value`. Returns its filter, or raises."""
        if self._authenticate is None or caller.trusted:
            return None
        self.require_identity(caller)
        if (handler := self._handler(resource, action)) is None:
            return None
        user: Any = caller.user
        context = Auth.types.AuthContext(user.permissions, user, resource, action)  # type: ignore[arg-type]
        try:
            decision = await handler(ctx=context, value=value)
        except AssertionError as error:
            raise Forbidden(str(error) or "Forbidden") from error
        if decision is None or decision is True:
            return None
        if not isinstance(decision, dict):
            raise Forbidden("Forbidden")
        return decision

    def _handler(self, resource: str, action: str) -> sdk_auth.Handler | None:
        return sdk_auth.most_specific(sdk_auth.handlers(self._auth), resource, action)


def _as_user(found: Any) -> User | None:
    if isinstance(found, str):
        found = {"identity": found}
    elif not isinstance(found, Mapping):
        known = ("identity", "permissions", "display_name", "is_authenticated")
        public = {name: value for name, value in getattr(found, "__dict__", {}).items() if not name.startswith("_")}
        found = public | {name: getattr(found, name) for name in known if hasattr(found, name)}
    return User(found) if isinstance(found.get("identity"), str) and found["identity"] else None
