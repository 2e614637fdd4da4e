"""Refuses cross-site request forgery."""

from fastapi import Request

from towpath_api.errors import Forbidden

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})


def check_origin(request: Request, *, by_cookie: bool = False) -> None:
    """Refuse a change that a page of another origin asks for.

    Browsers say where each such request comes from, and pages cannot alter that. A request that does not say is
    from a program, which must send a key and not the cookie.
    """
    if request.method in SAFE_METHODS:
        return
    if site := request.headers.get("sec-fetch-site"):
        ours = site in ("same-origin", "none")
    elif origin := request.headers.get("origin"):
        ours = origin.partition("://")[2].lower() == request.headers.get("host", "").lower()
    else:
        ours = not by_cookie
    if not ours:
        raise Forbidden("This request did not come from one of this server's own pages. Programs must send a key.")
