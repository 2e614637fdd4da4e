"""Checkpoint rows, as bytes.

A checkpoint's `slots` name each channel that has a value. A small value is in the checkpoint's body and its slot is
null. A larger one is a row of `checkpoint_values`, shared by every checkpoint until the channel changes.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from orjson import loads

from towpath_server.db import Row, Tx, placeholders
from towpath_server.encoding import Json
from towpath_server.storage.filters import contains

Typed = tuple[str, bytes]
_PAGE = 256
_IN_ORDER = "ORDER BY task_path, task_id, idx"


class CheckpointScope(NamedTuple):
    """Names the checkpoints of one graph or subgraph on a thread."""

    thread_id: str
    ns: str


class StoredCheckpoint(NamedTuple):
    """One checkpoint with all that belongs to it."""

    row: Row
    values: dict[str, Typed]
    writes: Sequence[Row]


class DeltaHistory(NamedTuple):
    """What rebuilds channels that store only their changes: a seed each, if any, and the writes since, oldest first."""

    seeds: dict[str, str]
    """The id of the nearest ancestor that holds the channel's value."""
    writes: list[Row]
    ancestors: list[str]
    """Nearest first."""


def put(tx: Tx, scope: CheckpointScope, row: Sequence[Any], values: Sequence[tuple[str, str, bytes]]) -> None:
    """Store (id, parent, run, slots, metadata, kind, body) and its new (slot, kind, body) values."""
    if values:
        tx.many(
            "INSERT INTO checkpoint_values VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            [(*scope, *value) for value in values],
        )
    tx.run(
        "INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, 0, ?, ?, ?, ?) ON CONFLICT (thread_id, ns, checkpoint_id) "
        "DO UPDATE SET slots = excluded.slots, metadata = excluded.metadata, "
        "kind = excluded.kind, body = excluded.body",
        *scope,
        *row,
    )


def put_writes(tx: Tx, scope: CheckpointScope, rows: Sequence[Sequence[Any]]) -> None:
    """Store (checkpoint, task, idx, path, channel, run, kind, body) writes.

    An ordinary write is never replaced. An interrupt, a resume or an error has a negative index and replaces the
    one before; what an earlier run wrote there is kept as `prior`, for a rollback.
    """
    same_run = "coalesce(w.run_id, '') = coalesce(excluded.run_id, '')"
    tx.many(
        "INSERT INTO checkpoint_writes AS w (thread_id, ns, checkpoint_id, task_id, idx, task_path, channel, run_id, "
        "kind, body) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (thread_id, ns, checkpoint_id, task_id, idx) "
        f"DO UPDATE SET prior_kind = CASE WHEN {same_run} THEN w.prior_kind ELSE w.kind END, "
        f"prior_body = CASE WHEN {same_run} THEN w.prior_body ELSE w.body END, "
        "run_id = excluded.run_id, kind = excluded.kind, body = excluded.body WHERE excluded.idx < 0",
        [(*scope, *row) for row in rows],
    )


def get(tx: Tx, scope: CheckpointScope, checkpoint_id: str | None) -> StoredCheckpoint | None:
    """One checkpoint, by default the newest."""
    sql = "SELECT * FROM checkpoints WHERE thread_id = ? AND ns = ? AND hidden = 0"
    if checkpoint_id:
        row = tx.one(f"{sql} AND checkpoint_id = ?", *scope, checkpoint_id)
    else:
        row = tx.one(f"{sql} ORDER BY checkpoint_id DESC LIMIT 1", *scope)
    return None if row is None else _complete(tx, row)


def search(
    tx: Tx, equal: dict[str, str], before: str | None, metadata: Json, limit: int | None
) -> list[StoredCheckpoint]:
    """Checkpoints, newest first. The keys of `equal` are column names."""
    conditions = {f"{column} = ?": value for column, value in equal.items()}
    if before:
        conditions["checkpoint_id < ?"] = before
    sql = f"SELECT * FROM checkpoints WHERE {' AND '.join(['hidden = 0', *conditions])} ORDER BY checkpoint_id DESC"
    if limit is not None and not metadata:
        sql += f" LIMIT {int(limit)}"
    rows = (row for row in tx.scan(sql, *conditions.values()) if contains(loads(row["metadata"]), metadata))
    return [_complete(tx, row) for row in list(islice(rows, limit))]


def history(tx: Tx, scope: CheckpointScope, checkpoint_id: str, channels: Sequence[str]) -> DeltaHistory:
    """Walk up from a checkpoint to a seed for each channel, reading no bodies but the writes that count."""
    open_channels, seeds = set(channels), {}
    reach: dict[str, tuple[int, frozenset[str]]] = {}
    for depth, row in enumerate(islice(_lineage(tx, scope, checkpoint_id), 1, None)):
        reach[row["checkpoint_id"]] = (depth, frozenset(open_channels))
        for channel in open_channels.intersection(loads(row["slots"])):
            seeds[channel] = row["checkpoint_id"]
            open_channels.remove(channel)
        if not open_channels:
            break
    if not reach or not channels:
        return DeltaHistory({}, [], [])
    rows = tx.all(
        "SELECT checkpoint_id, task_id, channel, kind, body FROM checkpoint_writes WHERE thread_id = ? AND ns = ? "
        f"AND checkpoint_id BETWEEN ? AND ? AND channel IN ({placeholders(channels)}) {_IN_ORDER}",
        *(*scope, min(reach), max(reach), *channels),
    )
    writes = [row for row in rows if row["checkpoint_id"] in reach and row["channel"] in reach[row["checkpoint_id"]][1]]
    return DeltaHistory(seeds, sorted(writes, key=lambda row: -reach[row["checkpoint_id"]][0]), list(reach))


def seed(tx: Tx, scope: CheckpointScope, checkpoint_id: str, channel: str) -> tuple[Typed, bool]:
    """A channel's value at a checkpoint. With True, it is the whole checkpoint, and the value is inside."""
    sql = "SELECT slots, kind, body FROM checkpoints WHERE thread_id = ? AND ns = ? AND checkpoint_id = ?"
    (row,) = tx.all(sql, *scope, checkpoint_id)
    if (slot := loads(row["slots"])[channel]) is None:
        return (row["kind"], row["body"]), True
    return _values(tx, scope, [slot])[slot], False


def _lineage(tx: Tx, scope: CheckpointScope, checkpoint_id: str | None) -> Iterator[Row]:
    page: dict[str, Row] = {}
    while checkpoint_id:
        if checkpoint_id not in page:
            rows = tx.all(
                "SELECT checkpoint_id, parent_id, slots FROM checkpoints WHERE thread_id = ? AND ns = ? "
                "AND checkpoint_id <= ? ORDER BY checkpoint_id DESC LIMIT ?",
                *(*scope, checkpoint_id, _PAGE),
            )
            page = {row["checkpoint_id"]: row for row in rows}
        if (row := page.get(checkpoint_id)) is None:
            return
        yield row
        checkpoint_id = row["parent_id"]


def _values(tx: Tx, scope: CheckpointScope, slots: Sequence[str]) -> dict[str, Typed]:
    if not slots:
        return {}
    sql = (
        "SELECT slot, kind, body FROM checkpoint_values "
        f"WHERE thread_id = ? AND ns = ? AND slot IN ({placeholders(slots)})"
    )
    return {row["slot"]: (row["kind"], row["body"]) for row in tx.all(sql, *scope, *slots)}


def _complete(tx: Tx, row: Row) -> StoredCheckpoint:
    scope = CheckpointScope(row["thread_id"], row["ns"])
    slots = {channel: slot for channel, slot in loads(row["slots"]).items() if slot}
    found = _values(tx, scope, list(slots.values()))
    writes = tx.all(
        "SELECT task_id, channel, kind, body FROM checkpoint_writes "
        f"WHERE thread_id = ? AND ns = ? AND checkpoint_id = ? {_IN_ORDER}",
        *(*scope, row["checkpoint_id"]),
    )
    return StoredCheckpoint(row, {channel: found[slot] for channel, slot in slots.items() if slot in found}, writes)
