"""What every route of the job layer does around its own work, so that no new route can forget it."""

from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from fastapi import Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from towpath_api.auth.authenticator import authenticator_of, caller_of
from towpath_api.auth.dependencies import current_caller
from towpath_api.errors import Problem
from towpath_api.http.body_limit import bounded
from towpath_api.quotas.sizes import parse_json

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


def wrap_route(route: APIRoute, handle: Handler) -> Handler:
    """Ask who is calling before a byte of the body is read, bound the body, and count a streamed answer."""
    private = _asks_for_caller(route.dependant)

    async def guarded(request: Request) -> Response:
        settings = authenticator_of(request).settings
        if private:
            await current_caller(request)
        request = bounded(request, settings)
        try:
            # FastAPI would read a declared body itself, and turn any refusal into a bare 400.
            if (
                route.body_field
                and (body := await request.body())
                and "json" in request.headers.get("content-type", "")
            ):
                parse_json(body, settings)
            response = await handle(request)
        except ClientDisconnect as error:
            raise Problem("The caller hung up before the whole request had arrived.") from error
        return _Counted(response, request) if hasattr(response, "body_iterator") else response

    return guarded


def holding_open(request: Request) -> AbstractContextManager[None]:
    """Count a long poll or a stream against its caller, or raise `RateLimited`."""
    return authenticator_of(request).streams.hold(caller_of(request))


class _Counted(Response):
    """A streamed response that counts against its caller's open streams until it ends."""

    def __init__(self, response: Response, request: Request) -> None:
        self.status_code, self.raw_headers, self.background = response.status_code, response.raw_headers, None
        self._response = response
        self._counted = ExitStack()
        self._counted.enter_context(holding_open(request))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._counted:
            await self._response(scope, receive, send)


def _asks_for_caller(dependant: Dependant) -> bool:
    return dependant.call is current_caller or any(map(_asks_for_caller, dependant.dependencies))
