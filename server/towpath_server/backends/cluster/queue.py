"""Offering runs to Procrastinate. The id of the queue job is the token of the attempt."""

from procrastinate import App, SyncPsycopgConnector

from towpath_server.backends.cluster.postgres import connection_of
from towpath_server.db import Tx
from towpath_server.runs.dispatch import QueuedRun
from towpath_server.storage.assistants import default_id
from towpath_server.storage.runs import LIVE

TASK = "execute"
_EPOCH = 1_800_000_000
"""Keeps a time in seconds within the 32 bits of a priority."""
_SIBLING_SECONDS = 5
_SIBLINGS_COUNTED = 200


def queue_of(graph_id: str) -> str:
    """Each graph has a queue. Its name becomes part of a channel's, which Postgres cuts at 63 bytes."""
    return default_id(graph_id)


class Queue:
    """A `Dispatcher`. A queue job is stored in the transaction that made its run the first of its thread."""

    def __init__(self) -> None:
        self._app = App(connector=SyncPsycopgConnector())  # Never opened: it borrows each transaction's connection.

    def offer(self, tx: Tx, queued: QueuedRun) -> None:
        """Each other run in its lane lowers a run's priority, so that a large lane cannot starve the rest."""
        sql = f"SELECT count(*) AS n FROM (SELECT FROM runs WHERE lane = ? AND {LIVE} LIMIT ?) AS lane"
        rank = queued.due_at + _SIBLING_SECONDS * tx.all(sql, queued.lane, _SIBLINGS_COUNTED)[0]["n"]
        if queued.probation:  # Suspects start first, in the order of their offers, which tells them apart soonest.
            rank = 0
        later = "SELECT clock_timestamp() + make_interval(secs => ?) AS due"
        self._app.configure_task(
            TASK,
            connection=connection_of(tx),
            queue=queue_of(queued.graph_id),
            priority=max(int(_EPOCH - rank), -(2**31)),
            schedule_at=tx.all(later, queued.wait)[0]["due"] if queued.wait else None,
        ).defer(run_id=queued.run_id, probation=queued.probation)

    def is_current(self, tx: Tx, token: str) -> bool:
        return tx.one("SELECT 1 AS found FROM procrastinate_jobs WHERE id = ? FOR KEY SHARE", int(token)) is not None
