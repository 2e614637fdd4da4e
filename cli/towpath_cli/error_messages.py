"""Turns the errors that a user can cause into one message and an exit code."""

from pydantic import ValidationError

from towpath import Invalid, TooLarge, TowpathError, Unauthorized, Unreachable
from towpath_cli.errors import Failure, UsageError
from towpath_server import StartupError


def explained(error: Exception) -> Failure | None:
    """None for an error that can only be a bug, whose traceback is wanted."""
    match error:
        case Failure():
            return error
        case Invalid() | TooLarge() | StartupError():
            return UsageError(str(error))
        case Unauthorized():
            return Failure(f"{error} Set TOWPATH_API_KEY to your key.")
        case Unreachable():
            return Failure(f"{error} Is the server running?")
        case TowpathError():
            return Failure(str(error))
        case ValidationError() if error.title.endswith("Settings"):
            faults = (f"TOWPATH_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
            return UsageError(f"Bad setting. {'; '.join(faults)}.")
        case UnicodeEncodeError():
            return UsageError("An argument is not valid UTF-8 text.")
        case OSError():
            return Failure(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    return None
