"""Changing a thread's checkpoints as a whole: delete, copy, roll back and prune."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from orjson import loads

from towpath_server.db import Tx, placeholders
from towpath_server.encoding import dumps
from towpath_server.storage import checkpoints
from towpath_server.storage.checkpoints import CheckpointScope, Typed

_COLUMNS = {
    "checkpoints": "ns, checkpoint_id, parent_id, run_id, hidden, slots, metadata, kind, body",
    "checkpoint_values": "ns, slot, kind, body",
    "checkpoint_writes": "ns, checkpoint_id, task_id, idx, task_path, channel, run_id, kind, prior_kind, body, "
    "prior_body",
}
_AT = "thread_id = ? AND ns = ? AND checkpoint_id = ?"

ChannelsOf = Callable[[Typed], Sequence[str]]
"""Names every channel that a checkpoint's body has a version of."""


def erase(tx: Tx, thread_id: str) -> None:
    """Remove every checkpoint of a thread."""
    for table in _COLUMNS:
        tx.run(f"DELETE FROM {table} WHERE thread_id = ?", thread_id)


def copy(tx: Tx, source: str, target: str) -> None:
    """Give `target` the whole history of `source`."""
    for table, columns in _COLUMNS.items():
        sql = f"INSERT INTO {table} (thread_id, {columns}) SELECT ?, {columns} FROM {table} WHERE thread_id = ?"
        tx.run(sql, target, source)


def undo_writes(tx: Tx, thread_id: str, run_id: str, task_id: str | None = None) -> None:
    """Take back a run's writes, or those of one of its tasks, and restore what they replaced."""
    own = "thread_id = ? AND run_id = ? AND task_id = coalesce(?, task_id)"
    tx.run(f"DELETE FROM checkpoint_writes WHERE {own} AND prior_kind IS NULL", thread_id, run_id, task_id)
    tx.run(
        "UPDATE checkpoint_writes SET kind = prior_kind, body = prior_body, run_id = NULL, prior_kind = NULL, "
        f"prior_body = NULL WHERE {own}",
        *(thread_id, run_id, task_id),
    )


def roll_back(tx: Tx, thread_id: str, run_id: str) -> None:
    """Leave the thread's checkpoints as they were before the run."""
    undo_writes(tx, thread_id, run_id)
    made = tx.all("SELECT ns, checkpoint_id FROM checkpoints WHERE thread_id = ? AND run_id = ?", thread_id, run_id)
    _drop(tx, [(thread_id, row["ns"], row["checkpoint_id"]) for row in made])
    _drop_unused_values(tx, thread_id)


def keep_latest(tx: Tx, thread_id: str, channels_of: ChannelsOf) -> None:
    """Keep the newest checkpoint of each namespace, and what its state is rebuilt from."""
    for row in tx.all("SELECT DISTINCT ns FROM checkpoints WHERE thread_id = ?", thread_id):
        _keep_latest(tx, CheckpointScope(thread_id, row["ns"]), channels_of)
    _drop_unused_values(tx, thread_id)


def _keep_latest(tx: Tx, scope: CheckpointScope, channels_of: ChannelsOf) -> None:
    """A delta channel is rebuilt from ancestors. Those stay, hidden from history and stripped of all else."""
    rows = tx.all("SELECT checkpoint_id, slots FROM checkpoints WHERE thread_id = ? AND ns = ?", *scope)
    slots = {row["checkpoint_id"]: loads(row["slots"]) for row in rows}
    latest = max(slots)
    (body,) = tx.all(f"SELECT kind, body FROM checkpoints WHERE {_AT}", *scope, latest)
    rebuilt = [
        channel
        for channel in channels_of((body["kind"], body["body"]))
        if channel not in slots[latest] and not channel.startswith(("branch:", "join:", "__"))
    ]
    history = checkpoints.history(tx, scope, latest, rebuilt)
    needed = {*history.seeds.values(), *(write["checkpoint_id"] for write in history.writes)}
    _drop(tx, [(*scope, each) for each in slots if each != latest and each not in needed])
    for child, parent in pairwise([latest, *(each for each in history.ancestors if each in needed), None]):
        tx.run(f"UPDATE checkpoints SET parent_id = ? WHERE {_AT}", parent, *scope, child)
    for each in needed:
        seeds = {channel: slots[each][channel] for channel, holder in history.seeds.items() if holder == each}
        tx.run(
            f"UPDATE checkpoints SET hidden = 1, slots = ?, metadata = ? WHERE {_AT}", dumps(seeds), b"{}", *scope, each
        )
        if None not in seeds.values():
            tx.run(f"UPDATE checkpoints SET body = ? WHERE {_AT}", b"", *scope, each)
        tx.run(
            f"DELETE FROM checkpoint_writes WHERE {_AT} AND channel NOT IN ({placeholders(rebuilt)})",
            *scope,
            each,
            *rebuilt,
        )


def _drop(tx: Tx, keys: Sequence[tuple[str, ...]]) -> None:
    for table in ("checkpoint_writes", "checkpoints"):
        tx.many(f"DELETE FROM {table} WHERE {_AT}", keys)


def _drop_unused_values(tx: Tx, thread_id: str) -> None:
    rows = tx.all("SELECT ns, slots FROM checkpoints WHERE thread_id = ?", thread_id)
    used = {(row["ns"], slot) for row in rows for slot in loads(row["slots"]).values()}
    held = {
        (r["ns"], r["slot"]) for r in tx.all("SELECT ns, slot FROM checkpoint_values WHERE thread_id = ?", thread_id)
    }
    tx.many(
        "DELETE FROM checkpoint_values WHERE thread_id = ? AND ns = ? AND slot = ?",
        [(thread_id, *each) for each in held - used],
    )
