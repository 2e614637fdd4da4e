"""What the client raises."""

from towpath.models.job import Job

__all__ = [
    "ApiError",
    "Conflict",
    "Forbidden",
    "Invalid",
    "NotFound",
    "RateLimited",
    "TooLarge",
    "TowpathError",
    "Unauthorized",
    "Unavailable",
    "Unreachable",
    "WaitTimeout",
]


class TowpathError(Exception):
    """The base of every error that the client raises for a call."""


class Unreachable(TowpathError):
    """No answer came from the server, even after retries."""


class WaitTimeout(TowpathError, TimeoutError):
    """The time to wait is up. The job goes on, and `job` is how it stood."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        return f"The job {self.job.id} is still {self.job.status}."


class ApiError(TowpathError):
    """The server refused. `detail` is its reason, and `retry_after` the seconds that it asked to wait."""

    def __init__(self, status: int, detail: str, retry_after: float | None = None) -> None:
        super().__init__(status, detail, retry_after)
        self.status = status
        self.detail = detail
        self.retry_after = retry_after

    def __str__(self) -> str:
        return self.detail


class Unauthorized(ApiError):
    """401: the key is missing or wrong."""


class Forbidden(ApiError):
    """403: the caller may not do this."""


class NotFound(ApiError):
    """404: there is no such thing, or it is another owner's."""


class Conflict(ApiError):
    """409: the job's present state does not allow it."""


class TooLarge(ApiError):
    """413: the request is past a size limit."""


class Invalid(ApiError, ValueError):
    """400 or 422: the request is malformed. The client raises it too, for a job that it cannot even send."""


class RateLimited(ApiError):
    """429: a quota is used up for now."""


class Unavailable(ApiError):
    """502, 503 or 504: the same call may work later."""
