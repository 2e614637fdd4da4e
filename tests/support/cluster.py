"""A cluster of real processes, started by the commands that its operator would use."""

import contextlib
import os
import signal
import sys
import tempfile

from tests.support.hosts import Host, free_port, running


class Cluster:
    def __init__(self, services, config, env, stack):
        self.postgres, self.redis = services.postgres, services.redis
        self.env = services.new_cluster() | env
        self.apis, self.runners = [], []
        self._config, self._stack = config, stack

    def add_api(self, *args):
        self.apis.append(self._add("serve", "--no-runner", *args))
        return self.apis[-1]

    def add_runner(self, *args):
        self.runners.append(self._add("runner", *args))
        return self.runners[-1]

    def runner_of(self, pid):
        return next(runner for runner in self.runners if runner.pid == pid)

    def mend(self):
        """Start whatever has stopped, and wait until every process answers."""
        for host in (everyone := self.apis + self.runners):
            if not host.alive:
                host.start(wait=False)
        for host in everyone:
            host.wait_until_up()

    def _add(self, *args):
        port, folder = free_port(), self._stack.enter_context(tempfile.TemporaryDirectory(prefix="towpath-member-"))
        host = Host(
            [sys.executable, "-m", "towpath_cli", *args, "--config", self._config, "--port", port],
            port=port,
            folder=folder,
            env=self.env,
        )
        return self._stack.enter_context(running(host, wait=False))


@contextlib.contextmanager
def cluster(services, config, env, *, apis=2, runners=2):
    """All its processes start at once, on an empty database unless `env` names one."""
    with contextlib.ExitStack() as stack:
        made = Cluster(services, config, env, stack)
        for add in [made.add_api] * apis + [made.add_runner] * runners:
            add()
        for host in made.apis + made.runners:
            host.wait_until_up()
        yield made


@contextlib.contextmanager
def paused(host):
    os.kill(host.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(host.pid, signal.SIGCONT)
