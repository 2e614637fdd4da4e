"""Lets a project's own `Auth` replace the API keys. Hosts do not apply it to custom routes, so it is called here."""

import asyncio
import importlib
import inspect
import json
import logging
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fastapi import Request
from langgraph_sdk import Auth
from starlette.exceptions import HTTPException

from towpath_api.auth.authenticator import Authenticator
from towpath_api.auth.caller import Caller
from towpath_api.auth.csrf import SAFE_METHODS
from towpath_api.auth.install import add_rules, ask, is_protected, own_handlers
from towpath_api.auth.keys import KEY, SETTING, Misconfigured
from towpath_api.errors import Forbidden, Unauthorized, Unavailable
from towpath_common import sdk_auth

log = logging.getLogger(__name__)

BY_KEYS = "towpath_by_keys"
"""The attribute that marks Towpath's own authenticate function."""
OFFERED: dict[str, Callable[[Request], Any]] = sdk_auth.ARGUMENTS | {"body": lambda request: {}}


async def adopt_project_auth(authenticator: Authenticator) -> None:
    """Make the job API and the protocol routes agree on who is calling, or raise `Misconfigured`."""
    reference = (json.loads(os.environ.get("LANGGRAPH_AUTH") or "null") or {}).get("path")
    if not reference:
        if authenticator.login:
            raise Misconfigured(
                f"{SETTING} is set, but anyone could read the jobs through the protocol routes. "
                'Add "auth": {"path": "towpath_api.auth:auth"} to langgraph.json.'
            )
        return
    auth = await asyncio.to_thread(_hosts_auth, reference)
    if (authenticate := sdk_auth.authenticator(auth)) is None:
        raise Misconfigured(f"{reference} has no @auth.authenticate function.")
    if hasattr(authenticate, BY_KEYS):
        add_rules(auth, shared=authenticator.login is not None)
        return
    if authenticator.login:
        log.warning("%s is ignored, because %s decides who is calling.", SETTING, reference)
    handlers = own_handlers(add_rules(auth, shared=True))
    authenticator.login = ProjectLogin(authenticate, handlers, authenticator.settings.admins)


def _hosts_auth(reference: str) -> Auth:
    """The same object that the host has loaded, since rules that are added to a copy would protect nothing."""
    location, _, name = reference.rpartition(":")
    if not location.endswith(".py"):
        found = [getattr(importlib.import_module(location), name, None)]
    else:
        path = Path(location).resolve()
        files = [
            (str(getattr(module, "__dict__", {}).get("__file__")), module) for module in list(sys.modules.values())
        ]
        loaded = [module for file, module in files if file.endswith(path.name) and Path(file).resolve() == path]
        found = [getattr(module, name, None) for module in loaded]
    if not found or not all(isinstance(each, Auth) for each in found):
        raise Misconfigured(f"Cannot find the host's auth object {reference}. Name it as module:name.")
    copies: list[Any] = found
    for copy in copies[1:]:  # the host loaded the file under a name of its own, and the project imported it too
        if not is_protected(copy):
            add_rules(copy, shared=True)
    first: Auth = copies[0]
    return first


class ProjectUser(dict[str, Any]):
    """What an authenticate function returned, readable by key and by attribute."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class ProjectLogin:
    """Each request of a session is made with the token that was signed in with, so it ends when that does."""

    def __init__(self, authenticate: Callable[..., Any], handlers: sdk_auth.Handlers, admins: frozenset[str]) -> None:
        self._authenticate = authenticate
        self._wants = [name for name in inspect.signature(authenticate).parameters if name in OFFERED]
        self._handlers = handlers
        self._admins = admins

    async def identify(self, request: Request, key: str | None) -> Caller:
        return Caller.named_after((await self._user(request, key)).identity, self._admins)

    async def admit(self, request: Request, key: str | None) -> Caller:
        user = await self._user(request, key)
        action = "read" if request.method in SAFE_METHODS else "delete" if request.method == "DELETE" else "create_run"
        context = Auth.types.AuthContext(user.permissions, user, "threads", action)  # type: ignore[arg-type]
        value: dict[str, Any] = {"thread_id": request.path_params.get("job_id"), "metadata": {}, "kwargs": {}}
        try:
            await ask(self._handlers, context, value)
        except (Auth.exceptions.HTTPException, HTTPException, AssertionError) as error:
            raise Forbidden(str(getattr(error, "detail", "Forbidden"))) from error
        return Caller.named_after(user.identity, self._admins)

    async def _user(self, request: Request, token: str | None) -> ProjectUser:
        headers = request.scope["headers"]
        if token is not None:
            if not KEY.fullmatch(token):
                raise Unauthorized("That is not a valid key.")
            sent = {b"authorization": f"Bearer {token}".encode(), b"x-api-key": token.encode()}
            headers = [*(pair for pair in headers if pair[0] not in sent), *sent.items()]
        bodiless = Request({**request.scope, "headers": headers})
        arguments = {name: OFFERED[name](bodiless) for name in self._wants}
        try:
            if inspect.iscoroutinefunction(self._authenticate):
                found = await self._authenticate(**arguments)
            else:
                found = await asyncio.to_thread(self._authenticate, **arguments)
        except (Auth.exceptions.HTTPException, HTTPException) as error:
            kind = Unavailable if error.status_code >= 500 else Forbidden if error.status_code == 403 else Unauthorized
            raise kind(str(error.detail)) from error
        except Exception as error:  # its text may hold the token
            log.warning("The project's authenticate function raised %s.", type(error).__name__)
            raise Unauthorized("The credentials were not accepted.") from None
        return _as_user(found)


def _as_user(found: Any) -> ProjectUser:
    user = ProjectUser(permissions=[], is_authenticated=True)
    if isinstance(found, str | Mapping):
        user.update({"identity": found} if isinstance(found, str) else found)
    else:
        user.update({name: getattr(found, name) for name in ("identity", *user) if hasattr(found, name)})
        user.update(getattr(found, "__dict__", {}))
    if not (isinstance(user.get("identity"), str) and user.identity and user.is_authenticated):
        raise Unauthorized("The credentials were not accepted.")
    user.setdefault("display_name", user.identity)
    return user
