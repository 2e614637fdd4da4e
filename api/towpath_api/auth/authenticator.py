"""Decides who a request to the job API or the pages is from."""

import time
from typing import Protocol

from fastapi import Request

from towpath.settings import ApiSettings
from towpath_api.auth.caller import LOCAL, Caller
from towpath_api.auth.csrf import check_origin
from towpath_api.auth.keyring import Keyring
from towpath_api.auth.keys import Keys, keys_in
from towpath_api.errors import Unauthorized
from towpath_api.host.local import LocalHost
from towpath_api.quotas.rate import ConnectionLimiter, RateLimiter

COOKIE = "towpath_session"


class Login(Protocol):
    """A way to tell who is calling."""

    async def owner(self, request: Request, cookie: str | None) -> str:
        """Go by the cookie if one is given, and else by the request's own credentials. Raises a `Problem`."""

    async def cookie(self, request: Request, key: str, expires: int) -> str:
        """The sign-in cookie for a key. Raises a `Problem`."""


class KeyLogin:
    """The keys of TOWPATH_API_KEYS."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    async def owner(self, request: Request, cookie: str | None) -> str:
        if cookie:
            if owner := self._keys.owner_of_cookie(cookie, time.time()):
                return owner
            raise Unauthorized("You have been signed out. Sign in again.")
        if owner := self._keys.owner_of_request(request.headers):
            return owner
        raise Unauthorized(refusal_of(bool(keys_in(request.headers))))

    async def cookie(self, request: Request, key: str, expires: int) -> str:
        if cookie := self._keys.cookie_for(key, expires):
            return cookie
        raise Unauthorized(refusal_of(True))


def refusal_of(offered: bool) -> str:
    """What to tell a caller who did, or did not, offer a key."""
    if offered:
        return "That API key is not one of this server's."
    return "This server needs an API key. Send it as `Authorization: Bearer KEY`."


class Authenticator:
    """With no `login`, everyone is the one local owner."""

    def __init__(self, settings: ApiSettings, host: LocalHost) -> None:
        self.settings = settings
        self.keyring = Keyring(settings, host)
        self.login: Login | None = KeyLogin(keys) if (keys := self.keyring.environment) else None
        self.streams = ConnectionLimiter(settings.max_owner_streams)
        self._rate = RateLimiter(settings.max_requests_per_second)

    async def admit(self, request: Request) -> Caller:
        """Return the request's caller, or raise a `Problem`."""
        # A browser never adds a key by itself, so a request that is admitted by one cannot have been forged.
        keyed = self.login is not None and bool(keys_in(request.headers))
        cookie = None if keyed or self.login is None else request.cookies.get(COOKIE)
        admins = self.settings.admins
        caller = Caller.named_after(await self.login.owner(request, cookie), admins) if self.login else LOCAL
        if not keyed:
            check_origin(request, by_cookie=bool(cookie))
        self.charge(request, f"owner {caller.owner}")
        return caller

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
