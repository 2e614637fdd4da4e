"""The interface for stream events: one ordered log for each thread, which readers follow at their own pace."""

from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from towpath_server.encoding import dumps
from towpath_server.events.changes import Change

START = "0"
"""The cursor before every event."""
RUN_DONE = "run_done"


class StreamEvent(NamedTuple):
    """`data` is JSON. A gap has no id. `run_id` is empty for what concerns the thread as a whole."""

    id: str
    run_id: str
    name: str
    data: bytes


class Reader(Protocol):
    """Reads a thread's log from a cursor."""

    @property
    def cursor(self) -> str | None:
        """The cursor from which another reader would go on, or None if the log cannot be reached."""

    async def take(self, seconds: float) -> list[StreamEvent]:
        """The next events, waiting up to `seconds` for one. A `gap` event stands for any that are lost."""


class Streams(Protocol):
    """Keeps events while their run lasts and for a while after, within a size limit."""

    def wanted(self, thread_id: str) -> bool:
        """Whether a client follows the thread, or did so recently. Called for each event, so it must be cheap."""

    def publish(self, thread_id: str, run_id: str, name: str, data: bytes, token: str | None = None) -> None:
        """Append an event without waiting. `token` is the attempt that sends it; `RUN_DONE` is a run's last."""

    def follow(
        self, thread_id: str, after: str | None, run_id: str | None = None
    ) -> AbstractAsyncContextManager[Reader]:
        """Read after an event id, from `START`, or with None from now on.

        With `run_id`, reading from `START` has a gap only if events of that run are lost.
        """


def gap(reason: str) -> StreamEvent:
    """The event that tells a reader to look at the thread's state again."""
    return StreamEvent("", "", "gap", dumps({"reason": reason}))


def gap_if_too_large(most: int, name: str, data: bytes) -> tuple[str, bytes]:
    """An event's name and data, or those of a gap if it is larger than a whole log may be."""
    if len(data) <= most:
        return name, data
    return "gap", dumps({"reason": "too_large", "mode": name.partition("|")[0]})


def publish_run_end(streams: Streams, change: Change) -> None:
    """Close a run's part of its thread's log."""
    if change.ends_run and streams.wanted(change.thread_id):
        if change.error:
            streams.publish(change.thread_id, change.run_id, "error", dumps(change.error))
        streams.publish(change.thread_id, change.run_id, RUN_DONE, dumps({"status": RUN_DONE, "run_id": change.run_id}))
