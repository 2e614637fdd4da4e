"""Reading run rows. `runs.lifecycle` is the only place that changes them."""

from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from typing import Literal, get_args

from orjson import loads

from towpath_server.db import Row, Tx
from towpath_server.encoding import Json, dumps, raw
from towpath_server.errors import NotFound
from towpath_server.events.changes import LIVE_STATUSES
from towpath_server.storage import threads
from towpath_server.storage.filters import Filter, contains, permits

LIVE = "status IN ('pending', 'running')"
"""Spelled as in the partial index, so that the planner uses it."""
SUMMARY = (
    "run_id, thread_id, graph_id, status, due_at, lane, token, started_at, attempts, strikes, progress, "
    "cancel_action, error, hidden, created_at"
)
"""The columns that the state machine needs, without the run's input."""
Field = Literal[
    "run_id",
    "thread_id",
    "assistant_id",
    "created_at",
    "updated_at",
    "status",
    "metadata",
    "kwargs",
    "multitask_strategy",
    "cancel_reason",
    "attempts",
]
FIELDS: tuple[str, ...] = get_args(Field)


def view(row: Row, fields: Sequence[str] = FIELDS) -> Json:
    """The run as clients see it."""
    return {name: raw(row[name]) if name in ("metadata", "kwargs") else row[name] for name in fields}


def summary(tx: Tx, run_id: str) -> Row | None:
    """The `SUMMARY` columns, with no auth filter."""
    return tx.one(f"SELECT {SUMMARY} FROM runs WHERE run_id = ?", run_id)


def require(tx: Tx, thread_id: str | None, run_id: str, allowed: Filter) -> Row:
    """The run, or `NotFound` if it is not on that thread or the filter hides its thread."""
    row = tx.one("SELECT * FROM runs WHERE run_id = ?", run_id)
    if row is None or thread_id not in (None, row["thread_id"]):
        raise NotFound("Run", run_id)
    if allowed:
        thread = threads.find(tx, row["thread_id"])
        if thread is None or not permits(allowed, loads(thread["metadata"])):
            raise NotFound("Run", run_id)
    return row


def live_on(tx: Tx, thread_id: str) -> list[Row]:
    """A thread's unfinished runs, in order: one that has begun, then the others as they fall due."""
    rows = tx.all(f"SELECT {SUMMARY} FROM runs WHERE thread_id = ? AND {LIVE}", thread_id)
    return sorted(rows, key=lambda run: (run["started_at"] is None, run["due_at"], run["run_id"]))


def next_created_at(tx: Tx, thread_id: str, now: float) -> float:
    """A time for a new run of a locked thread. It is after the thread's other runs, even if the clock was set back."""
    last = tx.all("SELECT max(created_at) AS at FROM runs WHERE thread_id = ?", thread_id)[0]["at"]
    return max(now, datetime.fromisoformat(last).timestamp() + 1e-6) if last else now


def seconds_to_wait(run: Row, now: float) -> float:
    """Until the run may start. Whatever the clock says, that is no longer than the delay that was asked for."""
    if run["started_at"] is not None:
        return 0
    due_at: float = run["due_at"]
    return round(max(min(due_at - now, due_at - datetime.fromisoformat(run["created_at"]).timestamp()), 0), 4)


def all_live(tx: Tx) -> Sequence[Row]:
    """Every unfinished run."""
    return tx.all(f"SELECT {SUMMARY} FROM runs WHERE {LIVE}")


def list_on(tx: Tx, thread_id: str, allowed: Filter, status: str | None, limit: int, offset: int) -> Sequence[Row]:
    """A thread's runs, newest first."""
    threads.require(tx, thread_id, allowed)
    return tx.all(
        "SELECT * FROM runs WHERE thread_id = ? AND status = coalesce(?, status) "
        "ORDER BY created_at DESC LIMIT ? OFFSET ?",
        *(thread_id, status, limit, offset),
    )


def search(tx: Tx, equal: dict[str, str], metadata: Json, allowed: Filter, limit: int, offset: int) -> list[Row]:
    """Runs of any thread, newest first. The keys of `equal` are column names, never a caller's text."""
    order = "created_at" if "thread_id" in equal else "run_id"
    rows = tx.scan(
        "SELECT r.*, t.metadata AS thread_metadata FROM runs r JOIN threads t ON t.thread_id = r.thread_id "
        f"{''.join(f'AND r.{column} = ? ' for column in equal)} ORDER BY r.{order} DESC",
        *equal.values(),
    )
    found = (
        r for r in rows if permits(allowed, loads(r["thread_metadata"])) and contains(loads(r["metadata"]), metadata)
    )
    return list(islice(found, offset, offset + limit))


def output(tx: Tx, thread_id: str, run_id: str) -> bytes | None:
    """What joining the run gives, as JSON; None while it has not ended."""
    run = summary(tx, run_id)
    if run and run["status"] in LIVE_STATUSES:
        return None
    if run and run["error"]:
        return dumps({"__error__": raw(run["error"])})
    if (thread := threads.find(tx, thread_id)) is None:
        return dumps({"__error__": {"error": "NotFound", "message": "The run's thread was deleted."}})
    values = shown_values(tx, thread_id, run) or b"{}"
    if not (asked := [each for task in loads(thread["interrupts"]).values() for each in task]):
        return values
    state = loads(values)
    return dumps((state if isinstance(state, dict) else {}) | {"__interrupt__": asked})


def shown_values(tx: Tx, thread_id: str, run: Row | None) -> bytes | None:
    """The thread's values, less those that the run's graph keeps out of its output."""
    values = threads.values_of(tx, thread_id)
    if not (values and run and run["hidden"] and isinstance(state := loads(values), dict)):
        return values
    hidden = loads(run["hidden"])
    return dumps({key: value for key, value in state.items() if key not in hidden})


def backlog(tx: Tx, now: float) -> Json:
    """How many runs are going, how many are due and waiting, and for how long the oldest has been."""
    rows = tx.all(
        f"SELECT status, count(*) AS n, min(due_at) AS oldest FROM runs WHERE {LIVE} "
        "AND (due_at <= ? OR status = 'running') GROUP BY status",
        now,
    )
    counts = {row["status"]: row["n"] for row in rows}
    age = max((now - row["oldest"] for row in rows if row["status"] == "pending"), default=0)
    return {"running": counts.get("running", 0), "pending": counts.get("pending", 0), "age": age}
