"""The parts that a backend gives the server."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from towpath_server.context import ServerContext
from towpath_server.db import Database
from towpath_server.events.streams import Streams
from towpath_server.execution.crash_reports import CrashReports
from towpath_server.execution.runner import Runner
from towpath_server.runs.lifecycle import Lifecycle
from towpath_server.runs.processes import Process


@dataclass(frozen=True)
class Backend:
    """An open backend."""

    db: Database
    streams: Streams
    lifecycle: Lifecycle
    crash_reports: CrashReports
    running: Callable[[ServerContext, Runner | None], contextlib.AbstractAsyncContextManager[None]]
    """While it is open, lost runs are recovered, and the runner, if any, executes runs. Leaving releases them."""
    serves: Callable[[str], bool]
    """Whether a live runner takes runs of a graph."""
    processes: Callable[[], list[Process]]
    single_process: bool
