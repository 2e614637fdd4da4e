"""Hosts whose wall clock is wrong, by Debian's faketime."""

import contextlib
from pathlib import Path


def shifted(command, seconds):
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    faked = [f"LD_PRELOAD={library}", f"FAKETIME={seconds:+}s", "DONT_FAKE_MONOTONIC=1", "FAKETIME_DISABLE_SHM=1"]
    faked.append("FAKETIME_FORCE_MONOTONIC_FIX=0")  # with it on, threads spin for the GIL, at twenty times the CPU
    return ["env", *faked, *command]


@contextlib.contextmanager
def clock_shifted(host, seconds, *, wait=True):
    """Kill the host, and run it with its clock so many seconds ahead. Afterwards it is started as it was."""
    command = host.command
    host.command = shifted(command, seconds)
    try:
        host.kill()
        host.start(wait=wait)
        yield
    finally:
        host.command = command
        host.kill()
        host.start(wait=wait)
