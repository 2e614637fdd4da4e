"""A cluster as a target: two API replicas, three runners, Postgres and Redis."""

import contextlib
import time

from bench.chaos.clocks import restart_skewed
from tests.support.cluster import cluster as open_cluster
from tests.support.cluster import paused
from tests.support.services import services


class Cluster:
    """Each fault picks its victim at random."""

    def __init__(self, members, provider, lease):
        self.urls = [api.url for api in members.apis]
        self.faults = (self._kill_runner, self._skew, self._pause_runner, provider.fail)
        self.faults += (self._wipe_redis, self._kill_api, self._restart_postgres, self._pause_api)
        self._members, self._lease = members, lease

    def _skew(self, chance):
        restart_skewed(chance.choice(self._members.runners + self._members.apis), chance)
        return "kill -9 and a skewed clock"

    def _kill_runner(self, chance):
        chance.choice(self._members.runners).restart()
        return "kill -9 of a runner"

    def _kill_api(self, chance):
        chance.choice(self._members.apis).restart()
        return "kill -9 of an API replica"

    def _pause_runner(self, chance):
        self._pause(chance.choice(self._members.runners))
        return "SIGSTOP of a runner"

    def _pause_api(self, chance):
        self._pause(chance.choice(self._members.apis))
        return "SIGSTOP of an API replica"

    def _wipe_redis(self, chance):
        with self._members.redis.down():
            time.sleep(chance.uniform(0, self._lease))
        return "Redis wipe"

    def _restart_postgres(self, chance):
        with self._members.postgres.down():
            time.sleep(chance.uniform(0, 2 * self._lease))
        return "Postgres crash"

    def _pause(self, host):
        with paused(host):
            time.sleep(1.5 * self._lease)


@contextlib.contextmanager
def cluster(config, env, provider, lease=6):
    env = env | {"TOWPATH_LEASE_SECONDS": lease}
    with services(durable=True) as both, open_cluster(both, config, env, apis=2, runners=3) as members:
        yield Cluster(members, provider, lease)
