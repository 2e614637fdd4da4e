"""Who is calling the job API and the pages."""

from typing import Annotated

from fastapi import Depends, Request, Response

from towpath_api.auth.authenticator import COOKIE, authenticator_of
from towpath_api.auth.caller import Caller
from towpath_api.auth.csrf import check_origin
from towpath_api.auth.roles import check_change
from towpath_api.errors import Forbidden


async def current_caller(request: Request) -> Caller:
    """The caller, by key or cookie. Raises a `Problem` for a bad key, a forged request or too many requests."""
    if (caller := admitted_caller(request)) is None:
        caller = request.state.towpath_admitted = await authenticator_of(request).admit(request)
    return caller


def admitted_caller(request: Request) -> Caller | None:
    """The caller, once the request has been admitted."""
    return getattr(request.state, "towpath_admitted", None)


Admitted = Annotated[Caller, Depends(current_caller)]


async def _owner(caller: Admitted) -> str:
    return caller.owner


async def _author(caller: Admitted) -> str | None:
    return caller.name


async def _member(caller: Admitted) -> str:
    check_change(caller)
    return caller.owner


async def _admin(caller: Admitted) -> Caller:
    if caller.role != "admin":
        raise Forbidden(f"Only an admin may do this, and the key {caller.name!r} is a {caller.role}'s.")
    return caller


Owner = Annotated[str, Depends(_owner)]
MembersOwner = Annotated[str, Depends(_member)]
"""For a page that is only a form, and so of no use to a viewer."""
Author = Annotated[str | None, Depends(_author)]
"""The name under which a change is recorded."""
Admin = Annotated[Caller, Depends(_admin)]


def needs_sign_in(request: Request) -> bool:
    """Whether this server tells owners apart."""
    return authenticator_of(request).login is not None


def signed_in_as(request: Request) -> Caller | None:
    """The caller to greet on a page, once they have been admitted. None on a server with no keys."""
    return admitted_caller(request) if needs_sign_in(request) else None


async def sign_in(request: Request, response: Response, key: str) -> None:
    """Set the cookie on `response`, or raise a `Problem`."""
    check_origin(request)
    authenticator = authenticator_of(request)
    if authenticator.login is None:
        return
    authenticator.charge(request, f"signing in from {request.client.host if request.client else ''}")
    caller = await authenticator.login.identify(request, key := key.strip())
    seconds = int(authenticator.settings.session_days * 86_400)
    await authenticator.sessions.end(request.cookies.get(COOKIE, ""))
    _set_cookie(request, response, await authenticator.sessions.begin(key, caller.name or "", seconds), seconds)


async def sign_out(request: Request, response: Response) -> None:
    """End the session, and have the browser drop the cookie."""
    check_origin(request)
    await authenticator_of(request).sessions.end(request.cookies.get(COOKIE, ""))
    _set_cookie(request, response, "", 0)


def _set_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    # Behind a proxy that ends TLS, only the browser's own Origin may show that the page came by https.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https://")
    path = request.base_url.path.rstrip("/") or "/"
    response.set_cookie(COOKIE, value, max_age=seconds, path=path, httponly=True, samesite="lax", secure=secure)
