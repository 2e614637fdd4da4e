"""Taking back what a dead or paused process holds: its locks, its queue jobs and their runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from towpath_server.backends.cluster.postgres import APPLICATION
from towpath_server.db import Row, Tx
from towpath_server.runs.crash_policy import Blame
from towpath_server.runs.lifecycle import Lifecycle

_AGO = "now() - make_interval(secs => ?)"


def end_stuck_sessions(tx: Tx, seconds: float) -> None:
    """End the transactions of processes that stopped in the middle of one, since others wait for their locks."""
    tx.run(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() "
        "AND usename = session_user AND application_name = ? AND backend_xid IS NOT NULL "
        f"AND wait_event_type = 'Client' AND state_change < {_AGO}",
        *(APPLICATION, seconds),
    )


def stalled_jobs(tx: Tx, lease: float) -> Sequence[Row]:
    """Queue jobs that were fetched, but whose runner is `dead` or has not claimed their run."""
    return tx.all(
        "SELECT j.id, w.id IS NULL AS dead FROM procrastinate_jobs j "
        f"LEFT JOIN procrastinate_workers w ON w.id = j.worker_id AND w.last_heartbeat > {_AGO} "
        "LEFT JOIN runs r ON r.run_id = j.args ->> 'run_id' AND r.token = j.id::text "
        "WHERE j.status = 'doing' AND (w.id IS NULL OR r.run_id IS NULL)",
        lease,
    )


def take_back(tx: Tx, lifecycle: Lifecycle, job_ids: list[int], blame: Mapping[str, Blame], now: float) -> int:
    """Replace each queue job with a new one. A retry would keep its id, which its old runner still has as a token."""
    sql = "DELETE FROM procrastinate_jobs WHERE id = ANY(?) RETURNING id, worker_id, args ->> 'run_id' AS run_id"
    by_runner = defaultdict(list)
    for job in (jobs := tx.all(sql, job_ids)):
        by_runner[job["worker_id"]].append((job["run_id"], str(job["id"])))
    for lost in by_runner.values():
        lifecycle.recover_unclaimed(tx, lost, blame, now)
    return len(jobs)


def requeue_unqueued(tx: Tx, lifecycle: Lifecycle, now: float) -> None:
    """Queue each thread that has an unfinished run and no queue job, as after `towpath migrate`."""
    unqueued = tx.all(
        "SELECT array_agg(r.run_id) AS run_ids, max(r.token) AS token FROM runs r "
        "LEFT JOIN procrastinate_jobs j ON j.args ->> 'run_id' = r.run_id "
        "WHERE r.status IN ('pending', 'running') GROUP BY r.thread_id HAVING count(j.id) = 0 LIMIT 1000"
    )
    lifecycle.recover_unclaimed(
        tx, [(run_id, row["token"] or "") for row in unqueued for run_id in row["run_ids"]], {}, now
    )


def to_stop(tx: Tx, attempts: Sequence[tuple[str, str]]) -> list[str]:
    """The runs among these (run id, token) attempts that have been cancelled, or no longer belong to that token."""
    sql = "SELECT run_id, token FROM runs WHERE run_id = ANY(?) AND cancel_action IS NULL"
    current = {(row["run_id"], row["token"]) for row in tx.all(sql, [run_id for run_id, _ in attempts])}
    return [run_id for run_id, token in attempts if (run_id, token) not in current]
