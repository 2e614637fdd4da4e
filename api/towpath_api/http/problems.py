"""RFC 9457 problem documents. They come from a route class, so the host's own routes keep their errors."""

from collections.abc import Callable, Coroutine, Sequence
from http import HTTPStatus
from typing import Any

import httpx
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from towpath_api.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    Problem,
    RateLimited,
    TooLarge,
    Unauthorized,
    Unavailable,
)
from towpath_api.http.route import wrap_route
from towpath_api.http.security_headers import harden
from towpath_common.validation_text import validation_text
from towpath_store.redaction import redact

MEDIA_TYPE = "application/problem+json"
REQUEST_PARTS = ("body", "query", "header")
STATUSES: dict[type[Problem], int] = {
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    Invalid: 422,
    RateLimited: 429,
    Unavailable: 503,
    Problem: 400,
}


class ProblemDocument(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


PROBLEMS: dict[int | str, dict[str, Any]] = {
    code: {
        "description": "A problem document",
        "content": {MEDIA_TYPE: {"schema": ProblemDocument.model_json_schema()}},
    }
    for code in ("4XX", 503)
}


def problem_response(status: int, detail: str, headers: Any = None) -> Response:
    detail = detail.encode(errors="replace").decode()
    document = ProblemDocument(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(document.model_dump(), status, headers, MEDIA_TYPE)


def status_of(problem: Problem) -> int:
    return next(status for kind, status in STATUSES.items() if isinstance(problem, kind))


def headers_of(problem: Problem) -> dict[str, str]:
    match problem:
        case Unauthorized():
            return {"WWW-Authenticate": "Bearer"}
        case RateLimited():
            return {"Retry-After": str(problem.seconds)}
        case Unavailable():
            return {"Retry-After": "2"}
    return {}


def invalid(errors: Sequence[Any]) -> Invalid:
    """Pydantic's errors as one message that names each field."""
    fields = [{**error, "loc": [part for part in error["loc"] if part not in REQUEST_PARTS]} for error in errors]
    problem = Invalid(validation_text(fields))
    problem.faults = {".".join(map(str, each["loc"])): validation_text([each | {"loc": []}]) for each in fields}
    return problem


class ProblemRoute(APIRoute):
    """Answers every refusal of a route through `refuse`."""

    def refuse(self, request: Request, status: int, problem: Problem, headers: Any) -> Response:
        return problem_response(status, problem.detail, headers)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().handle(scope, receive, send)
        except HTTPException as error:  # a wrong method, which never reaches the handler
            response = self.refuse(Request(scope), error.status_code, Problem(error.detail), error.headers)
            await harden(response)(scope, receive, send)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        guarded = wrap_route(self, super().get_route_handler())

        async def handle_hardened(request: Request) -> Response:
            return harden(await handle_problems(request))

        async def handle_problems(request: Request) -> Response:
            problem: Problem
            try:
                return await guarded(request)
            except Problem as error:
                problem = error
            except RequestValidationError as error:
                problem = invalid(error.errors())
            except HTTPException as error:
                return self.refuse(request, error.status_code, Problem(error.detail), error.headers)
            except httpx.HTTPError as error:
                problem = Unavailable(redact(f"The host cannot serve jobs just now: {error}"))
            return self.refuse(request, status_of(problem), problem, headers_of(problem))

        return handle_hardened
