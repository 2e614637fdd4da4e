"""Counts a request's body as it arrives, so that one past the limit is never held, with or without a length."""

from fastapi import Request
from starlette.types import Message

from towpath.settings import ApiSettings
from towpath_api.quotas.sizes import too_large


def bounded(request: Request, settings: ApiSettings) -> Request:
    """The same request, whose body raises `TooLarge` once it is known to be past the limit."""
    received = 0

    async def receive() -> Message:
        nonlocal received
        setting = getattr(request.state, "towpath_body_limit", "max_request_bytes")
        declared = request.headers.get("content-length", "")
        if not (declared.isdecimal() and int(declared) > getattr(settings, setting)):
            message = await request.receive()
            received += len(message.get("body", b""))
            if received <= getattr(settings, setting):
                return message
        raise too_large("The request", setting, settings)

    return Request(request.scope, receive)


def expect_files(request: Request) -> None:
    """Apply the larger limit of uploads. The caller must then keep the body out of memory."""
    request.state.towpath_body_limit = "max_upload_bytes"
