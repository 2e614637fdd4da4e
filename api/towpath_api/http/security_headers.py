"""The headers that every page is sent with."""

from fastapi import Response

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


def harden(response: Response) -> Response:
    """Give a page the headers that keep whatever is in it from loading or running anything else.

    No answer is kept by a browser unless it says otherwise, or Back would show it after signing out.
    """
    response.headers.setdefault("Cache-Control", "no-store")
    if response.headers.get("content-type", "").startswith("text/html"):
        for name, value in PAGE_HEADERS.items():
            response.headers.setdefault(name, value)
    return response
