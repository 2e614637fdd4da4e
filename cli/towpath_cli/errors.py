"""The errors that end a command, and the message and exit code for each error that a user can cause."""

FAILED, USAGE, PARTIAL, INTERRUPTED = 1, 2, 3, 130


class Failure(Exception):
    """Ends the command with one message on stderr and an exit code."""

    def __init__(self, message: str, code: int = FAILED) -> None:
        super().__init__(message)
        self.message = message
        self.code = code


class UsageError(Failure):
    """The command line or the settings are at fault, and nothing was changed."""

    def __init__(self, message: str) -> None:
        super().__init__(message, USAGE)


def as_failure(error: Exception) -> Failure | None:
    """The failure to report for an error, or None if the error is a bug and its traceback is wanted."""
    from pydantic import ValidationError

    from towpath import Invalid, TooLarge, TowpathError, Unauthorized, Unreachable
    from towpath_server import StartupError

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
