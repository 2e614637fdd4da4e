"""One reader process, as the server sees it. Every method blocks.

It is a new interpreter: `multiprocessing` would fork the server or import its main module again.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, Literal, NamedTuple

from towpath_store.reading.result import Unreadable
from towpath_store.reading.settings import ReaderSettings, size_in_words

INHERITED = ("PATH", "TESSDATA_PREFIX", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE")
"""The server's keys are not among them."""
POLL_SECONDS = 0.1
SLOWEST = 10
"""A process that gets less than one part in this many of a core is taken to hang."""


class Request(NamedTuple):
    action: Literal["read", "render"]
    arguments: tuple[Any, ...]


def out_of_memory(settings: ReaderSettings) -> Unreadable:
    return Unreadable("too_large", f"Reading it takes more than {size_in_words(settings.memory_bytes)} of memory.")


class ReaderProcess:
    """Starts at the first request, and again after one that ended it."""

    def __init__(self, settings: ReaderSettings) -> None:
        self._settings = settings
        self._child: subprocess.Popen[bytes] | None = None
        self._connection: Connection

    @property
    def started(self) -> bool:
        return self._child is not None

    def ask(self, request: Request, cancelled: Callable[[], bool]) -> Any:
        """The answer to a request. Raises `Unreadable` if the process refuses it, passes a limit or dies."""
        if self._child is None or self._child.poll() is not None:
            self.stop()
            self._start()
        deadline = time.monotonic() + self._settings.cpu_seconds * SLOWEST + self._settings.ocr_seconds
        try:
            self._connection.send((self._settings, request))
            while not self._connection.poll(POLL_SECONDS):
                if cancelled() or time.monotonic() > deadline:
                    self.stop()
                    raise Unreadable("timeout", "Its reader stopped answering.")
            answer = self._connection.recv()
        except (EOFError, OSError):
            raise self._cause_of(self.stop(wait_seconds=5)) from None
        if isinstance(answer, Unreadable):
            if answer.warning.kind == "too_large":
                self.stop()  # The next file gets the whole allowance of memory.
            raise answer
        return answer

    def stop(self, wait_seconds: float = 0) -> int | None:
        """End the process and the Tesseract that it may have started, and return its exit status."""
        child, self._child = self._child, None
        if child is None:
            return None
        with child, self._connection:
            with suppress(subprocess.TimeoutExpired):
                child.wait(wait_seconds)
            with suppress(ProcessLookupError, PermissionError):  # The group is empty already.
                os.killpg(child.pid, signal.SIGKILL)
        return child.returncode

    def _start(self) -> None:
        environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
        environment["PYTHONPATH"] = os.pathsep.join(os.path.abspath(path) for path in sys.path if path)  # noqa: PTH100
        # Each further thread would reserve address space, which the limit on memory counts.
        environment |= dict.fromkeys(("OMP_THREAD_LIMIT", "RAYON_NUM_THREADS", "MALLOC_ARENA_MAX"), "1")
        self._connection, theirs = Pipe()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,  # Nothing is written to it. The process ends when it closes.
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=environment,
                cwd="/",
                start_new_session=True,
            )

    def _cause_of(self, status: int | None) -> Unreadable:
        if status == -signal.SIGPROF:
            return Unreadable("timeout", f"Reading it takes more than {self._settings.cpu_seconds:g} s of CPU time.")
        if status == -signal.SIGABRT:  # This is how native libraries report that an allocation failed.
            return out_of_memory(self._settings)
        return Unreadable("crashed", f"Its reader ended with status {status}. The file may be damaged.")
