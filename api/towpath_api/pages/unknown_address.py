"""A page for an address that no route has. It is middleware, since on `langgraph dev` the host answers those."""

from http import HTTPStatus

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from towpath_api.errors import NotFound
from towpath_api.http.security_headers import harden
from towpath_api.pages.templating import problem_page

NO_ROUTE = b'{"detail":"Not Found"}'


class UnknownAddressPage:
    """Only a caller that asks for HTML gets it. Any other 404 names what was not found, and is passed on."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or "text/html" not in Request(scope).headers.get("accept", ""):
            await self._app(scope, receive, send)
            return
        request, held = Request(dict(scope)), list[Message]()

        async def hold_not_found(message: Message) -> None:
            if held or message.get("status") == HTTPStatus.NOT_FOUND:
                held.append(message)
            else:
                await send(message)

        await self._app(scope, receive, hold_not_found)
        if b"".join(message.get("body", b"") for message in held) == NO_ROUTE:
            page = problem_page(request, HTTPStatus.NOT_FOUND, NotFound("There is no page at this address."))
            await harden(page)(scope, receive, send)
            return
        for message in held:
            await send(message)
