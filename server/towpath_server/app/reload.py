"""`--reload`: serve in a child process, and replace it when a file of the project changes."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from watchfiles import DefaultFilter, watch

from towpath_server.project.config import Project
from towpath_server.settings import ServerSettings

logger = logging.getLogger(__name__)
READY = "Serving on "


def serve_and_reload(settings: ServerSettings, project: Project, on_ready: Callable[[str], None] | None) -> None:
    """Runs are released at each reload and go on under the new code. A failed start waits for a change."""
    stopping, ordinary = threading.Event(), DefaultFilter()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    folders = {project.path.parent, *((project.path.parent / each).resolve() for each in project.dependencies)}
    named = {project.path, project.env_file}
    # What came from the project's `env` is left for each child to read afresh.
    inherited = dict(os.environ.items() - project.environment().items())
    changes = watch(
        *filter(Path.is_dir, folders),
        watch_filter=lambda change, path: Path(path) in named or (path.endswith(".py") and ordinary(change, path)),
        stop_event=stopping,
    )
    announcements = [on_ready] if on_ready else []
    while not stopping.is_set():
        with _child(settings, inherited, announcements):
            if changed := next(changes, None):
                logger.info("Reloading: %s changed", min(path for _, path in changed))


@contextlib.contextmanager
def _child(
    settings: ServerSettings, inherited: dict[str, str], announcements: list[Callable[[str], None]]
) -> Iterator[None]:
    given = {f"TOWPATH_{name.upper()}": str(value) for name, value in settings if value is not None}
    given["TOWPATH_GRAPHS"] = ",".join(settings.graphs)
    command = [sys.executable, "-u", "-m", "towpath_server"]
    with subprocess.Popen(command, env=inherited | given, stdout=subprocess.PIPE, text=True, errors="replace") as child:

        def pass_on() -> None:
            for line in child.stdout or ():
                if not line.startswith(READY):
                    print(line, end="", flush=True)
                elif announcements:
                    announcements.pop()(line.removeprefix(READY).strip())

        reader = threading.Thread(target=pass_on, daemon=True)
        reader.start()
        try:
            yield
        finally:
            child.terminate()
            child.wait()
            reader.join(1)
