"""The ways in which the job layer refuses. `http/problems.py` gives each its HTTP status."""


class Problem(Exception):
    """A refusal whose message is meant for the user.

    `field` is the key of the request that is at fault, such as `limits.max_tokens`. A form shows the message beside it.
    """

    def __init__(self, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.faults = {field: detail.removeprefix(f"{field}: ")} if field else {}


class Unauthorized(Problem):
    """The caller's key is missing or wrong."""


class Forbidden(Problem):
    """The caller may not do this."""


class NotFound(Problem):
    """There is no such thing, or it is another owner's."""


class Conflict(Problem):
    """The job's present state does not allow it."""


class TooLarge(Problem):
    """The request is past a size limit."""


class Invalid(Problem):
    """The request is malformed."""


class TooManyTasks(Invalid):
    """A plan has more tasks than its limit allows."""


class KeyUsed(Invalid):
    """The idempotency key belongs to another request. `made` is the id of the job or schedule which that one made."""

    def __init__(self, kind: str, made: str) -> None:
        super().__init__(f"This Idempotency-Key has already been used for a different {kind}.")
        self.kind, self.made = kind, made


class RateLimited(Problem):
    """A quota is used up. The caller should wait for `seconds`."""

    def __init__(self, detail: str, seconds: int = 5) -> None:
        super().__init__(detail)
        self.seconds = seconds


class Unavailable(Problem):
    """The same request may work later."""
