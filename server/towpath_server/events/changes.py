"""What a committed transaction tells the rest of the system."""

from typing import Any, Literal, NamedTuple

LIVE_STATUSES = ("pending", "running")


class Change(NamedTuple):
    """One fact, as plain data that can cross to another process.

    run: a run has a new status. thread: a thread was deleted. store: an item was put.
    stop: a running run was asked to stop. timer: something falls due at `at`.
    """

    kind: Literal["run", "thread", "store", "stop", "timer"]
    thread_id: str = ""
    run_id: str = ""
    status: str = ""
    metadata: bytes = b"{}"
    """The thread's metadata, as JSON."""
    error: dict[str, Any] | None = None
    recovered: bool = False
    namespace: tuple[str, ...] = ()
    key: str = ""
    at: float = 0

    @property
    def ends_run(self) -> bool:
        """Whether a run reached a final status."""
        return self.kind == "run" and self.status not in LIVE_STATUSES
