"""The embedded server as a target: one process, and one fault."""

import contextlib

from tests.support.hosts import towpath_host


class Embedded:
    """A target has the `urls` of its API replicas, and a `strike` that causes one fault and repairs it."""

    def __init__(self, host):
        self.urls = [host.url]
        self._host = host

    def strike(self, chance):
        self._host.restart()
        return "kill -9"


@contextlib.contextmanager
def embedded(config, env):
    with towpath_host(config, env=env) as host:
        yield Embedded(host)
