"""A warning, from another thread, when code holds the event loop and so stops every run and request."""

import asyncio
import contextlib
import logging
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

from towpath_server._compat import thread_frames

logger = logging.getLogger(__name__)
BLOCKED_SECONDS = 2
_FRAMES_SHOWN = 4


@contextlib.contextmanager
def monitor_loop(run_ids: Mapping[asyncio.Task[Any], str]) -> Iterator[None]:
    """Watch the running loop. `run_ids` gives the run that a task works for."""
    loop, loop_thread, stop = asyncio.get_running_loop(), threading.get_ident(), threading.Event()

    def warn(task: asyncio.Task[Any], seconds: float) -> None:
        run_id = run_ids.get(task)
        logger.warning(
            "%s has blocked the event loop for %.0f s, and all else in this process waits. "
            "Use async calls there, or a sync function, which gets a thread. It is at:\n%s",
            f"Run {run_id}" if run_id else "Code outside any run",
            seconds,
            "".join(traceback.format_stack(thread_frames()[loop_thread], _FRAMES_SHOWN)).rstrip(),
            extra={"run_id": run_id} if run_id else None,
        )

    def check() -> None:
        answered, asked_at = threading.Event(), time.monotonic()
        loop.call_soon_threadsafe(answered.set)
        before = None
        while not (answered.wait(BLOCKED_SECONDS / 2) or stop.is_set()):
            # A loop that is busy but not blocked is in a different task at each check.
            if (task := asyncio.current_task(loop)) and task is before:
                warn(task, time.monotonic() - asked_at)
                answered.wait()
            before = task

    def keep_checking() -> None:
        while not stop.wait(BLOCKED_SECONDS / 4):
            check()

    threading.Thread(target=keep_checking, name="towpath-loop-monitor", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
