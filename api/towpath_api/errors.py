"""The ways in which the job layer refuses, each with its HTTP status."""

from typing import ClassVar


class Problem(Exception):
    """A refusal whose message is meant for the user."""

    status: ClassVar[int] = 400

    def __init__(self, detail: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.headers = headers


class Unauthorized(Problem):
    status = 401

    def __init__(self, detail: str) -> None:
        super().__init__(detail, {"WWW-Authenticate": "Bearer"})


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class TooLarge(Problem):
    status = 413


class Invalid(Problem):
    status = 422


class RateLimited(Problem):
    status = 429

    def __init__(self, detail: str, seconds: int = 5) -> None:
        super().__init__(detail, {"Retry-After": str(seconds)})


class Unavailable(Problem):
    status = 503

    def __init__(self, detail: str) -> None:
        super().__init__(detail, {"Retry-After": "2"})
