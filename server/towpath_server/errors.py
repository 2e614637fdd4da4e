"""The server's errors. `http.app` gives each `Refusal` its HTTP status."""

import contextlib
from collections.abc import Iterator

from pydantic import ValidationError

from towpath_common.validation_text import validation_text


class StartupError(Exception):
    """The server cannot start. The message is one line that names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.split()))


class Refusal(Exception):
    """A request that is not carried out. The message is for the caller."""


class Unauthenticated(Refusal):
    """Nobody is signed in."""


class Forbidden(Refusal):
    """The caller may not do this."""


class NotFound(Refusal):
    """No such thing, as far as the caller may know."""

    def __init__(self, kind: str, name: str) -> None:
        super().__init__(f"{kind} with ID {name} not found")


class Conflict(Refusal):
    """The present state does not allow it."""


class Invalid(Refusal):
    """The request is malformed, or asks for something that is not supported."""


class TooLarge(Refusal):
    """The request is past a size limit."""


class TooMany(Refusal):
    """Too much is open at once."""


class Unavailable(Refusal):
    """The database cannot do it now. The same request may work later."""


class Superseded(Exception):
    """An attempt tried to write after its run was cancelled, deleted or given to another runner."""


@contextlib.contextmanager
def cluster_drivers() -> Iterator[None]:
    """Around an import that needs the `cluster` extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise StartupError(
            f"A cluster needs the package {error.name}. In Towpath's checkout, run: pip install '.[cluster]'"
        ) from error


def explain(error: ValidationError) -> str:
    """One line that names each field at fault and never repeats its value."""
    return validation_text(error.errors(), whole="body", unknown_key="not supported")
