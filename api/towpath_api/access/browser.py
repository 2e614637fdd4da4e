"""What keeps another site from using a visitor's browser against us."""

from fastapi import Request, Response

from towpath_api.problems import Forbidden

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})
PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Opener-Policy": "same-origin",
    # A share link must not travel as a referrer. With `no-referrer`, our own forms would send `Origin: null`.
    "Referrer-Policy": "same-origin",
}


def check_origin(request: Request, *, by_cookie: bool = False) -> None:
    """Refuse a change that a page of another origin asks for.

    Browsers say where each such request comes from, and pages cannot alter that. A request that does not say is
    from a program, which has no business with the cookie.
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


def harden(response: Response) -> Response:
    """Give a page the headers that keep whatever is in it from loading or running anything else."""
    if response.headers.get("content-type", "").startswith("text/html"):
        for name, value in PAGE_HEADERS.items():
            response.headers.setdefault(name, value)
    return response
