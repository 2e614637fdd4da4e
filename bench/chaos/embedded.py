"""The embedded server as a target: one process."""

import contextlib

from bench.chaos.clocks import restart_skewed
from tests.support.hosts import towpath_host


class Embedded:
    """A target has the `urls` of its API replicas, and `faults` that take turns, each of which returns its name."""

    def __init__(self, host, provider):
        self.urls = [host.url]
        self.faults = (self._kill, provider.fail, self._skew, *[self._kill] * 7)
        self._host = host

    def _kill(self, chance):
        self._host.restart()
        return "kill -9"

    def _skew(self, chance):
        restart_skewed(self._host, chance)
        return "kill -9 and a skewed clock"


@contextlib.contextmanager
def embedded(config, env, provider):
    with towpath_host(config, env=env) as host:
        yield Embedded(host, provider)
