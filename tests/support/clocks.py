"""Hosts whose wall clock is wrong, by Debian's faketime."""

import contextlib
from pathlib import Path


@contextlib.contextmanager
def clock_shifted(host, seconds, *, wait=True):
    """Kill the host, and run it with its clock so many seconds ahead. Afterwards it is started as it was."""
    command = host.command
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    faked = [f"LD_PRELOAD={library}", f"FAKETIME={seconds:+}s", "DONT_FAKE_MONOTONIC=1", "FAKETIME_DISABLE_SHM=1"]
    faked.append("FAKETIME_FORCE_MONOTONIC_FIX=0")  # with it on, threads spin for the GIL, at twenty times the CPU
    host.command = ["env", *faked, *command]
    try:
        host.kill()
        host.start(wait=wait)
        yield
    finally:
        host.command = command
        host.kill()
        host.start(wait=wait)
