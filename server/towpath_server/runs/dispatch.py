"""The interface to the run queue, which each backend implements."""

from typing import NamedTuple, Protocol

from towpath_server.db import Tx


class QueuedRun(NamedTuple):
    """A run that is the first of its thread's unfinished runs."""

    run_id: str
    graph_id: str
    lane: str
    """Lanes share the runner's slots evenly. A lane is the children of one parent thread, or else one thread."""
    due_at: float
    wait: float
    """Seconds until it may start."""
    probation: float
    """Above 0 for a run suspected of killing its process: start no other suspect beside it for this many seconds."""


class Dispatcher(Protocol):
    """Gets each offered run to `Runner.execute`, with a token that is never used twice."""

    def offer(self, tx: Tx, queued: QueuedRun) -> None:
        """Called inside the transaction that made the run the first of its thread.

        A run may be offered more than once, and an offer may go stale. `lifecycle.claim` ignores those.
        """

    def is_current(self, tx: Tx, token: str) -> bool:
        """Whether the offer behind a token has not been taken back. If so, that holds until the transaction ends."""
