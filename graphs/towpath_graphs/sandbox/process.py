"""Runs bubblewrap, watches what its processes use, and ends them all. Everything here blocks."""

import select
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

from towpath.settings import SandboxSettings
from towpath_graphs.sandbox import limits
from towpath_graphs.sandbox.base import Outcome, SandboxUnavailable

STARTED = b"\x02"
"""The first byte printed inside the sandbox. It tells a failed command from a sandbox that never started."""
POLL_SECONDS = 0.1
KILLED = 137


class _Periodic:
    """Repeats a measurement, with pauses long enough that it takes at most a tenth of the time."""

    def __init__(self, measure: Callable[[], str | None]) -> None:
        self._measure = measure
        self._due = time.monotonic() + POLL_SECONDS

    def __call__(self) -> str | None:
        if (began := time.monotonic()) < self._due:
            return None
        cpu, passed = time.thread_time(), self._measure()
        self._due = began + max(POLL_SECONDS, 10 * (time.thread_time() - cpu))
        return passed


@dataclass
class Command:
    """One start of bubblewrap. It dies with the thread that calls `run`."""

    arguments: Sequence[str]
    settings: SandboxSettings
    seconds: float
    disk_is_full: Callable[[], bool]
    cancelled: threading.Event

    def run(self) -> Outcome:
        """When this returns, no process of the command is left."""
        output = limits.Output(self.settings.sandbox_output_bytes)
        with self._start() as bwrap:
            try:
                passed = self._follow(bwrap, output)
            finally:
                _end(bwrap)
        text = output.text.removeprefix(STARTED.decode())
        if passed:
            return Outcome(text, KILLED, (limits.stopped(passed),))
        if text == output.text and not self.cancelled.is_set():
            raise SandboxUnavailable(f"The sandbox cannot start: {text.strip() or 'bwrap gave no reason'}")
        return Outcome(text, bwrap.returncode)

    def _start(self) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                self.arguments,
                bufsize=0,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={},
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            raise SandboxUnavailable(f"The sandbox cannot start: {error}") from error

    def _follow(self, bwrap: subprocess.Popen[bytes], output: limits.Output) -> str | None:
        """Read the output to its end, which comes when bubblewrap exits. Return early with a limit that is passed."""
        assert bwrap.stdout is not None
        deadline, readable = time.monotonic() + self.seconds, select.poll()
        readable.register(bwrap.stdout, select.POLLIN)
        processes = _Periodic(lambda: self._processes_limit(bwrap))
        disk = _Periodic(lambda: limits.disk_limit(self.settings) if self.disk_is_full() else None)
        while not self.cancelled.is_set():
            if readable.poll(1000 * POLL_SECONDS):
                if not (data := bwrap.stdout.read(2**16)):
                    bwrap.wait()
                    return None
                output.add(data)
            if output.size > limits.FLOOD_BYTES:
                return f"{limits.in_mib(limits.FLOOD_BYTES)} of output"
            if time.monotonic() > deadline:
                return limits.time_limit(self.seconds)
            if passed := processes() or disk():
                return passed
        return None

    def _processes_limit(self, bwrap: subprocess.Popen[bytes]) -> str | None:
        processes = psutil.Process(bwrap.pid).children(recursive=True)
        if _total(processes, psutil.Process.num_threads) > self.settings.sandbox_processes:
            return limits.process_limit(self.settings)
        # The quick measure counts a shared page once for each process, so the exact one has to confirm it.
        if all(_total(processes, measure) > self.settings.sandbox_memory_bytes for measure in (_resident, _share)):
            return limits.memory_limit(self.settings)
        return None


def _total(processes: Sequence[psutil.Process], measure: Callable[[psutil.Process], int]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += measure(process)
    return total


def _resident(process: psutil.Process) -> int:
    return int(process.memory_info().rss)


def _share(process: psutil.Process) -> int:
    try:
        return int(process.memory_full_info().pss)
    except psutil.AccessDenied:
        return _resident(process)


def _end(bwrap: subprocess.Popen[bytes]) -> None:
    """Bubblewrap's one child is the sandbox's process 1. The kernel ends all the others before it reports that exit."""
    while bwrap.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(bwrap.pid).children():
                child.kill()
        with suppress(subprocess.TimeoutExpired):
            bwrap.wait(POLL_SECONDS)
