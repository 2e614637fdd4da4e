"""The servers under test: one process on SQLite, or two replicas on Postgres and Redis."""

import contextlib
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench.caller import Caller
from tests.support.cluster import paused
from tests.support.hosts import Host, free_port, running
from tests.support.services import services

CONFIG = Path(__file__).with_name("langgraph.json")
LEASE_SECONDS = 3
PAUSE_SECONDS = 15
"""Enough for the other replica to miss the paused one, and then to wait out the 6 s of its lock on a job."""


@dataclass
class Servers:
    """Each replica answers requests and executes runs. `folder` is the one that they share with the driver."""

    hosts: list
    folder: Path
    call: Caller

    def crash(self, trials):
        """kill -9 each process that holds a write of these trials, and start it again."""
        holders = self._holders(trials)
        for host in holders:
            host.kill()
        self._start(holders)

    def take_over(self, trials):
        """Make another process go on with each trial, while the one that holds its write still lives to commit it."""
        for host, held in self._holders(trials).items():
            if len(self.hosts) == 1:
                self._replace(host, held)
                continue
            with paused(host):
                deadline = time.monotonic() + PAUSE_SECONDS
                for trial in held:
                    trial.ended.wait(max(deadline - time.monotonic(), 0))
                for trial in held:
                    trial.release()
            time.sleep(LEASE_SECONDS)  # until it has rejoined, and can take over in its turn

    def _replace(self, host, held):
        """The only takeover on SQLite: the process is told to stop, and commits the write as it hands its runs back."""
        host.process.terminate()
        time.sleep(0.7)
        for trial in held:
            trial.release()
        host.process.wait(60)
        self._start([host])

    def _holders(self, trials):
        held = {host: [trial for trial in trials if trial.struck_in == host.pid] for host in self.hosts}
        return {host: each for host, each in held.items() if each}

    def _start(self, hosts):
        for host in hosts:
            host.start(wait=False)
        for host in hosts:
            host.wait_until_up()


@contextlib.contextmanager
def servers(backend):
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="towpath-injection-"))).resolve()
        (folder := root / "jobs").mkdir()
        env, hosts = {"INJECTION_FOLDER": folder, "TOWPATH_LOG_LEVEL": "warning"}, []
        if backend == "cluster":
            env |= stack.enter_context(services()).new_cluster() | {"TOWPATH_LEASE_SECONDS": LEASE_SECONDS}
        for number in range(2 if backend == "cluster" else 1):
            (home := root / f"server{number}").mkdir()
            port = free_port()
            command = [sys.executable, "-m", "bench.injection.launcher", "--config", CONFIG, "--port", port]
            host = Host([*command, "--data-dir", home / "data"], port=port, folder=home, env=env)
            hosts.append(stack.enter_context(running(host, wait=False)))
        for host in hosts:
            host.wait_until_up()
        yield Servers(hosts, folder, Caller([host.url for host in hosts]))
