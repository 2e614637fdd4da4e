"""Thread rows. Whoever changes a thread or its runs locks the thread's row first."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from orjson import loads

from towpath_server.db import Row, Tx
from towpath_server.encoding import Json, dumps, iso_time, raw
from towpath_server.errors import Conflict, NotFound
from towpath_server.events.changes import Change
from towpath_server.storage.filters import Filter, labels, permits

GONE = "gone"
"""The status of a stateless run's thread after the run: unseen, but kept a short while for the run's result."""

FIELDS = (
    "thread_id",
    "created_at",
    "updated_at",
    "state_updated_at",
    "metadata",
    "status",
    "config",
    "values",
    "interrupts",
    "error",
)


class Ttl(NamedTuple):
    """What happens to a thread that has been left alone for so long."""

    minutes: float
    strategy: str


class ThreadState(NamedTuple):
    """What a thread shows of its state between runs. `values` is JSON."""

    status: str
    values: bytes | None
    interrupts: Json


def find(tx: Tx, thread_id: str, *, lock: bool = False) -> Row | None:
    """The row, with no auth filter."""
    return tx.one(f"SELECT * FROM threads WHERE thread_id = ? {tx.for_update if lock else ''}", thread_id)


def require(tx: Tx, thread_id: str, allowed: Filter, *, lock: bool = False) -> Row:
    """The row, or `NotFound` if it is absent or the filter hides it."""
    return visible(find(tx, thread_id, lock=lock), thread_id, allowed)


def visible(row: Row | None, thread_id: str, allowed: Filter) -> Row:
    """`require` for a row that has been read already."""
    if row is None or row["status"] == GONE or (allowed and not permits(allowed, loads(row["metadata"]))):
        raise NotFound("Thread", thread_id)
    return row


def values_of(tx: Tx, thread_id: str) -> bytes | None:
    """The state after the last run or update, as JSON."""
    row = tx.one("SELECT body FROM thread_values WHERE thread_id = ?", thread_id)
    return row["body"] if row else None


def view(tx: Tx, row: Row, fields: tuple[str, ...] = FIELDS) -> Json:
    """The thread as clients see it. Values are loaded only if they are among the fields."""
    shown: Json = {}
    for name in fields:
        if name == "values":
            shown[name] = raw(values_of(tx, row["thread_id"]))
        elif name == "context":
            shown[name] = loads(row["config"]).get("configurable", {})
        elif name == "ttl":
            expiry = row["expires_at"] and iso_time(row["expires_at"])
            ttl = {"strategy": row["ttl_strategy"], "ttl_minutes": row["ttl_minutes"], "expires_at": expiry}
            shown[name] = ttl if row["ttl_strategy"] else None
        else:
            shown[name] = raw(row[name]) if name in ("metadata", "config", "interrupts", "error") else row[name]
    return shown


def get(tx: Tx, thread_id: str, allowed: Filter, fields: tuple[str, ...] = FIELDS) -> Json:
    """One thread as clients see it."""
    return view(tx, require(tx, thread_id, allowed), fields)


def insert(tx: Tx, thread_id: str, metadata: Json, ttl: Ttl | None, now: float) -> Row | None:
    """The new row, or None if the id is taken."""
    at, document = iso_time(now), dumps(metadata)
    row = tx.one(
        "INSERT INTO threads VALUES (?, 'idle', 'idle', ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?) "
        "ON CONFLICT DO NOTHING RETURNING *",
        *(thread_id, at, at, at, *(ttl or (None, None)), _expiry(tx, ttl and ttl.minutes, now), document, b"{}", b"{}"),
    )
    if row:
        _relabel(tx, row, {}, loads(document))
        return row
    if taken := find(tx, thread_id, lock=True):
        if taken["status"] != GONE:
            return None
        erase(tx, taken)
    return insert(tx, thread_id, metadata, ttl, now)


def create(
    tx: Tx, thread_id: str, metadata: Json, ttl: Ttl | None, allowed: Filter, *, reuse: bool, now: float
) -> tuple[Json, bool]:
    """The thread, and whether it is new. Another owner's thread is never reused."""
    if row := insert(tx, thread_id, metadata, ttl, now):
        return view(tx, row), True
    row = require(tx, thread_id, allowed)
    if not reuse:
        raise Conflict(f"Thread with ID {thread_id} already exists")
    return view(tx, row), False


def update(tx: Tx, thread_id: str, metadata: Json, ttl: Ttl | None, allowed: Filter, now: float) -> None:
    """Merge top-level keys into the metadata, and start the TTL afresh."""
    row = require(tx, thread_id, allowed, lock=True)
    minutes, strategy = ttl or (row["ttl_minutes"], row["ttl_strategy"])
    tx.run(
        "UPDATE threads SET metadata = ?, updated_at = ?, ttl_minutes = ?, ttl_strategy = ?, expires_at = ? "
        "WHERE thread_id = ?",
        *(merge_metadata(tx, row, metadata), iso_time(now), minutes, strategy, _expiry(tx, minutes, now), thread_id),
    )


def merge_metadata(tx: Tx, row: Row, changes: Mapping[str, Any]) -> bytes:
    """Bring the index up to date, and return the document for the caller to store."""
    before = loads(row["metadata"])
    document = dumps({**before, **changes})
    _relabel(tx, row, before, loads(document))
    return document


def record_state(tx: Tx, row: Row, state: ThreadState, error: Json | None, *, busy: bool, now: float) -> None:
    """Record the state in which a run or an update left the thread."""
    at, thread_id = iso_time(now), row["thread_id"]
    tx.run(
        "UPDATE threads SET status = ?, rest_status = ?, interrupts = ?, error = ?, updated_at = ?, "
        "state_updated_at = ?, expires_at = ? WHERE thread_id = ?",
        *("busy" if busy else state.status, state.status, dumps(state.interrupts), error and dumps(error), at, at),
        *(_expiry(tx, row["ttl_minutes"], now), thread_id),
    )
    if state.values is not None:
        tx.run(
            "INSERT INTO thread_values VALUES (?, ?) ON CONFLICT (thread_id) DO UPDATE SET body = excluded.body",
            *(thread_id, state.values),
        )


def hide(tx: Tx, row: Row, until: float) -> None:
    """Make the thread `GONE`, to be deleted at `until`."""
    tx.run(
        "UPDATE threads SET status = ?, ttl_strategy = 'delete', expires_at = ? WHERE thread_id = ?",
        *(GONE, until, row["thread_id"]),
    )
    tx.emit(Change("thread", row["thread_id"], status="deleted", metadata=row["metadata"]))
    tx.emit(Change("timer", at=until))


def erase(tx: Tx, row: Row) -> None:
    """Remove the thread with its runs and crons. Its checkpoints are the caller's to remove."""
    _relabel(tx, row, loads(row["metadata"]), {})
    for table in ("runs", "crons", "thread_values", "threads"):
        tx.run(f"DELETE FROM {table} WHERE thread_id = ?", row["thread_id"])
    if row["status"] != GONE:
        tx.emit(Change("thread", row["thread_id"], status="deleted", metadata=row["metadata"]))


def _expiry(tx: Tx, minutes: float | None, now: float) -> float | None:
    if minutes is None:
        return None
    tx.emit(Change("timer", at=now + minutes * 60))
    return now + minutes * 60


def _relabel(tx: Tx, row: Row, before: Json, after: Json) -> None:
    old, new, place = labels(before), labels(after), (row["created_at"], row["thread_id"])
    if stale := old - new:
        tx.many(
            "DELETE FROM thread_labels WHERE label = ? AND created_at = ? AND thread_id = ?",
            [(label, *place) for label in stale],
        )
    if fresh := new - old:
        tx.many("INSERT INTO thread_labels VALUES (?, ?, ?)", [(label, *place) for label in fresh])
