"""Starts a temporary server as a process of its own, so that its output never reaches the terminal."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping

from towpath_cli.errors import Failure, UsageError
from towpath_server import ServerSettings

LOG = "server.log"
MAX_LOG_BYTES = 5 * 2**20


def launch(settings: ServerSettings, *, runner: bool, environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    """Start the process on a free loopback port, without waiting for it."""
    log = settings.data_dir / LOG
    if log.exists() and log.stat().st_size > MAX_LOG_BYTES:
        log.replace(log.with_suffix(".log.1"))
    chosen = {"config": str(settings.config), "data_dir": str(settings.data_dir), "runner": runner}
    chosen |= {"host": "127.0.0.1", "port": 0, "local_only": True, "reload": False}
    with log.open("ab") as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "towpath_cli.local_server.child", json.dumps(chosen)],
            # No proxy leads to it. Unlike an empty value, a blank wins over `.env`.
            env={**os.environ, **environment, "TOWPATH_PUBLIC_URL": " "},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=output,
            start_new_session=True,  # Ctrl-C is for the command. Another may still need the server.
        )


def address(process: "subprocess.Popen[bytes]", settings: ServerSettings) -> str:
    """Wait until the server answers, and return its URL."""
    assert process.stdout is not None
    with process.stdout as pipe:
        line = pipe.readline()
    if not line:
        raise Failure(f"The temporary server ended while it was starting. Its log is {settings.data_dir / LOG}.")
    report = json.loads(line)
    if "error" in report:
        raise UsageError(report["error"])
    return str(report["url"])
