"""Checkpoint ids that increase even if the clock is set back.

LangGraph makes each id from the clock, and the saver sorts by id. So before a process adds to a thread, it moves
LangGraph's generator past the ids that the thread has. Until the clock catches up, ids then count up from there.
"""

import contextlib
from uuid import UUID

from towpath_server import _compat
from towpath_server.db import Tx


def newest(tx: Tx, thread_id: str) -> str | None:
    """The largest id of a thread, its subgraphs included."""
    (row,) = tx.all("SELECT max(checkpoint_id) AS id FROM checkpoints WHERE thread_id = ?", thread_id)
    found: str | None = row["id"]
    return found


def continue_after(checkpoint_id: str | None) -> None:
    """Make every id that this process makes from now on sort after this one."""
    with contextlib.suppress(ValueError):
        if checkpoint_id and (parsed := UUID(checkpoint_id)).version == 6:
            _compat.advance_checkpoint_clock(parsed.int >> 80 << 12 | parsed.int >> 64 & 0xFFF)
