"""Crash reports, from which the process that recovers runs learns which run caused the crash.

A report is one text file for each process. It is begun when the process first takes a run that has been through a
crash. It lists such attempts, and gets a last entry if the process ends itself. A process that is killed from outside
adds nothing.
"""

import contextlib
import ctypes
import faulthandler
import logging
import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from towpath_server.encoding import new_id
from towpath_server.execution.current_run import FRAME_PREFIX, current_attempt
from towpath_server.runs.crash_policy import Blame

logger = logging.getLogger(__name__)
_KEPT_SECONDS = 7 * 86_400
_ENDING_SIGNALS = ("SIGKILL", "SIGTERM", "SIGINT", "SIGQUIT", "SIGHUP")


class CrashReports:
    """The reports in one folder, and this process's own among them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / f"{new_id()}.txt"
        self._file: int | None = None
        self._pid = os.getpid()
        self.culprit: str | None = None
        """The token of an attempt that has told this process to stop."""

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Note each call by which a run ends the process. Enter this before the project's code is imported."""
        fatal = {getattr(signal, name) for name in _ENDING_SIGNALS if hasattr(signal, name)}
        ends_process: dict[tuple[Any, str], Callable[..., bool]] = {
            (os, "_exit"): lambda status: True,
            (os, "kill"): lambda pid, number: number in fatal and pid in (0, self._pid),
            (os, "killpg"): lambda group, number: number in fatal and group in (0, os.getpgrp()),
            (signal, "raise_signal"): lambda number: number in fatal,
        }
        originals = {place: getattr(*place) for place in ends_process if hasattr(*place)}
        for place, original in originals.items():
            setattr(*place, self._noting(original, ends_process[place]))
        try:
            yield
        finally:
            for place, original in originals.items():
                setattr(*place, original)

    def watch(self, token: str) -> None:
        """List an attempt in this process's report."""
        try:
            if self._file is None:
                self._file = self._begin()
            os.write(self._file, f"attempt {token} {_out_of_memory_kills()}\n".encode())
        except OSError as error:
            logger.warning("Cannot keep a crash report in %s: %s", self._folder, error.strerror)

    def read(self) -> dict[str, Blame]:
        """What the reports say, by token. It means something only for attempts that were lost."""
        found: dict[str, Blame] = {}
        for path in self._folder.glob("*.txt"):
            with contextlib.suppress(OSError):
                found |= blame_in(path.read_text(errors="replace"), _out_of_memory_kills())
        return found

    def _begin(self) -> int:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for path in self._folder.glob("*.txt"):
            with contextlib.suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    path.unlink()
        file = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o600)
        faulthandler.enable(file, all_threads=False)
        if os.name == "posix":
            # A C library that calls exit() runs no Python. The report then goes, so that it clears no run.
            libc = ctypes.CDLL(None)
            libc.strdup.restype = ctypes.c_void_p
            libc["__cxa_atexit"](libc.unlink, ctypes.c_void_p(libc.strdup(bytes(self._path))), None)
        return file

    def _noting(self, call: Callable[..., Any], ends_process: Callable[..., bool]) -> Callable[..., Any]:
        def noted(*args: Any, **kwargs: Any) -> Any:
            if os.getpid() == self._pid and ends_process(*args, **kwargs):
                attempt = current_attempt.get(None)
                self.culprit = attempt.token if attempt else self.culprit
                if self._file is not None:
                    with contextlib.suppress(OSError):
                        os.write(self._file, f"ended in {FRAME_PREFIX + attempt.token if attempt else '?'}\n".encode())
            return call(*args, **kwargs)

        return noted


def blame_in(report: str, out_of_memory_kills: int) -> dict[str, Blame]:
    """Read one report. The system also kills with signal 9 when memory runs out, and that clears no run."""
    attempts = dict(re.findall(r"^attempt (\S+) (\d+)$", report, re.MULTILINE))
    if named := re.search(rf" in {FRAME_PREFIX}(\S+)$", report, re.MULTILINE):
        return dict.fromkeys(attempts, Blame.BYSTANDER) | {named[1]: Blame.CULPRIT}
    if len(report.splitlines()) > len(attempts):
        return {}
    return {token: Blame.OUTSIDE for token, kills in attempts.items() if int(kills) >= out_of_memory_kills}


def _out_of_memory_kills() -> int:
    """How many processes Linux has killed for memory since the machine started."""
    with contextlib.suppress(OSError):
        if count := re.search(r"^oom_kill (\d+)$", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(count[1])
    return 0
