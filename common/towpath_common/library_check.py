"""The check that each package's `_compat` module makes before it relies on a library's private names."""


class IncompatibleLibrary(RuntimeError):
    """An installed library no longer works as Towpath relies on."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}. Install the versions in Towpath's constraints.txt.")


def require(owner: object, *names: str) -> None:
    """Raise `IncompatibleLibrary` unless a module, a class or an object has these names."""
    if missing := [name for name in names if not hasattr(owner, name)]:
        raise IncompatibleLibrary(f"{getattr(owner, '__name__', type(owner).__name__)} has no {', '.join(missing)}")
