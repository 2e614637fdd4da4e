"""Decides who a request to the job API or the pages is from."""

import time
from functools import partial
from typing import Protocol

from fastapi import Request

from towpath.models.keys import KeySpec, NewKey
from towpath.settings import ApiSettings
from towpath_api.auth.caller import LOCAL, Caller
from towpath_api.auth.csrf import check_origin
from towpath_api.auth.keyring import Keyring
from towpath_api.auth.keys import keys_in
from towpath_api.auth.rechecks import rechecks_of
from towpath_api.auth.roles import check_request
from towpath_api.auth.sessions import Sessions
from towpath_api.errors import Conflict, Unauthorized
from towpath_api.host.local import LocalHost
from towpath_api.quotas.rate import ConnectionLimiter, RateLimiter

COOKIE = "towpath_session"
NO_KEYS = "This server has no keys. Start it with a first one in TOWPATH_API_KEYS, and its owner in TOWPATH_ADMINS."
OWN_AUTH = "This project's own auth decides who is calling, so a key would open nothing."


class Login(Protocol):
    """A way to tell who is calling. Both methods raise a `Problem` to refuse."""

    async def identify(self, request: Request, key: str | None) -> Caller:
        """Go by a session's key if one is given, and else by the request's own credentials."""

    async def admit(self, request: Request, key: str | None) -> Caller:
        """The same, if the caller may also make this request."""


class KeyLogin:
    """The server's own keys."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    async def identify(self, request: Request, key: str | None) -> Caller:
        offered = keys_in(request.headers) if key is None else [key]
        if caller := await self._keyring.holder_of(offered):
            rechecks_of(request.scope).append(partial(self._keyring.holder_of, offered))
            return caller
        if offered:
            raise Unauthorized("That API key is not one of this server's.")
        raise Unauthorized("This server needs an API key. Send it as `Authorization: Bearer KEY`.")

    async def admit(self, request: Request, key: str | None) -> Caller:
        check_request(caller := await self.identify(request, key), request)
        return caller


class Authenticator:
    """With no `login`, everyone is the one local owner."""

    def __init__(self, settings: ApiSettings, host: LocalHost) -> None:
        self.settings = settings
        self.keyring = Keyring(settings, host)
        self.sessions = Sessions(host)
        self.login: Login | None = KeyLogin(self.keyring) if self.keyring.environment else None
        self.streams = ConnectionLimiter(settings.max_owner_streams)
        self._rate = RateLimiter(settings.max_requests_per_second)

    async def admit(self, request: Request) -> Caller:
        """Return the request's caller, or raise a `Problem`."""
        # A browser never adds a key by itself, so a request that is admitted by one cannot have been forged.
        keyed = self.login is not None and bool(keys_in(request.headers))
        cookie = None if keyed or self.login is None else request.cookies.get(COOKIE)
        key = await self._key_of_session(request, cookie) if cookie else None
        caller = await self.login.admit(request, key) if self.login else LOCAL
        if not keyed:
            check_origin(request, by_cookie=bool(cookie))
        self.charge(request, f"owner {caller.owner}")
        return caller

    @property
    def why_no_keys(self) -> str | None:
        """Why no key can be made, if none can."""
        return None if isinstance(self.login, KeyLogin) else OWN_AUTH if self.login else NO_KEYS

    async def create_key(self, spec: KeySpec, admin: Caller) -> NewKey:
        if self.why_no_keys:
            raise Conflict(self.why_no_keys)
        return await self.keyring.create(spec, admin)

    async def _key_of_session(self, request: Request, cookie: str) -> str:
        if (key := await self.sessions.key_of(cookie)) is None:
            raise Unauthorized("You have been signed out. Sign in again.")
        rechecks_of(request.scope).append(partial(self.sessions.key_of, cookie))
        return key

    def charge(self, request: Request, caller: str) -> None:
        """Count the request, and any stream that it opens, against the caller's rate limit."""
        request.state.towpath_caller = caller
        self._rate.spend(caller, time.monotonic())


def authenticator_of(request: Request) -> Authenticator:
    authenticator: Authenticator = request.app.state.towpath_authenticator
    return authenticator


def caller_of(request: Request) -> str:
    """The caller whose rate limit the request counts against."""
    return getattr(request.state, "towpath_caller", "nobody")
