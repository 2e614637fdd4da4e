"""How a command ends badly."""

FAILED, USAGE, INTERRUPTED = 1, 2, 130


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
