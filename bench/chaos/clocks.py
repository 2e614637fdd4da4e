"""Restarts a server with its clock five minutes ahead or behind, by Debian's faketime."""

from pathlib import Path

SKEW_SECONDS = 300


def restart_skewed(host, chance):
    """The skew lasts until the host's next restart."""
    usual, seconds = host.command, chance.choice((SKEW_SECONDS, -SKEW_SECONDS))
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    faked = [f"LD_PRELOAD={library}", f"FAKETIME={seconds:+}s", "DONT_FAKE_MONOTONIC=1", "FAKETIME_DISABLE_SHM=1"]
    host.command = ["env", *faked, *usual]
    try:
        host.restart()
    finally:
        host.command = usual
