"""Restarts a server with its clock set right, or five minutes ahead or behind, through libfaketime."""

import functools
import subprocess

SKEW_SECONDS = 300


@functools.cache
def _library():
    asked = ["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"]
    return subprocess.run(asked, check=True, capture_output=True, text=True).stdout.strip()


def restart_skewed(host, chance):
    """The skew lasts until the host's next restart. The faketime command is no use here, since it stays as a parent."""
    offset, usual = chance.choice((SKEW_SECONDS, -SKEW_SECONDS)), host.command
    # Python's timed waits need the true monotonic clock. With it libfaketime breaks `time.sleep`, unused by servers.
    host.command = ["env", f"LD_PRELOAD={_library()}", f"FAKETIME={offset:+}", "FAKETIME_DONT_FAKE_MONOTONIC=1", *usual]
    try:
        host.restart()
    finally:
        host.command = usual
