"""Postgres and Redis with their default settings, each a process on a free loopback port."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.hosts import free_port


@dataclass
class Database:
    url: str
    pid: int


@contextlib.contextmanager
def _running(command, url, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield Database(url, process.pid)
        finally:
            process.send_signal(2)


@contextlib.contextmanager
def postgres():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    port, user = str(free_port()), "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        setup = [programs / "initdb", "-D", folder, "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(setup, user=user, cwd=folder, check=True, capture_output=True)
        command = [programs / "postgres", "-D", folder, "-p", port, "-h", "127.0.0.1", "-k", folder]
        with _running(
            command, f"postgresql://bench:bench@127.0.0.1:{port}/postgres", user=user, cwd=folder
        ) as database:
            while subprocess.run([programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", port]).returncode:
                time.sleep(0.1)
            yield database


@contextlib.contextmanager
def redis():
    port = str(free_port())
    with _running(
        ["redis-server", "--port", port, "--bind", "127.0.0.1", "--save", ""], f"redis://127.0.0.1:{port}/0"
    ) as database:
        yield database
