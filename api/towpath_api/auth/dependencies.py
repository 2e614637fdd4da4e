"""Who is calling the job API and the pages."""

import time
from typing import Annotated

from fastapi import Depends, Request, Response

from towpath_api.auth.authenticator import COOKIE, LOCAL_OWNER, authenticator_of
from towpath_api.auth.csrf import check_origin

__all__ = ["LOCAL_OWNER", "Owner", "current_owner", "needs_sign_in", "sign_in", "sign_out", "signed_in_as"]


async def current_owner(request: Request) -> str:
    """The caller, by key or cookie. Raises a `Problem` for a bad key, a forged request or too many requests."""
    owner: str | None = getattr(request.state, "towpath_owner", None)
    if owner is None:
        owner = request.state.towpath_owner = await authenticator_of(request).admit(request)
    return owner


Owner = Annotated[str, Depends(current_owner)]


def needs_sign_in(request: Request) -> bool:
    """Whether this server tells owners apart."""
    return authenticator_of(request).login is not None


def signed_in_as(request: Request) -> str | None:
    """The owner to greet on a page, once `Owner` has admitted them. None on a server with no keys."""
    return getattr(request.state, "towpath_owner", None) if needs_sign_in(request) else None


async def sign_in(request: Request, response: Response, key: str) -> None:
    """Set the cookie on `response`, or raise a `Problem`."""
    check_origin(request)
    authenticator = authenticator_of(request)
    if authenticator.login is None:
        return
    authenticator.charge(request, f"signing in from {request.client.host if request.client else ''}")
    seconds = int(authenticator.settings.session_days * 86_400)
    _set_cookie(
        request, response, await authenticator.login.cookie(request, key.strip(), int(time.time()) + seconds), seconds
    )


def sign_out(request: Request, response: Response) -> None:
    """Have the browser drop the cookie."""
    check_origin(request)
    _set_cookie(request, response, "", 0)


def _set_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    # Behind a proxy that ends TLS, only the browser's own Origin may show that the page came by https.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https://")
    response.set_cookie(COOKIE, value, max_age=seconds, httponly=True, samesite="lax", secure=secure)
