"""The hosts under test. Each is started afresh for a row, on free loopback ports, with its own defaults."""

import contextlib
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx
import psutil
from langgraph_sdk.client import LangGraphClient

from bench.driving import LANE
from tests.support.hosts import langgraph_dev_host, towpath_host
from tests.support.services import services
from towpath_server import ServerSettings

PROJECT = Path(__file__).with_name("project")
PLAIN, JOBS, STOCK = (PROJECT / f"{name}.json" for name in ("plain", "jobs", "stock"))
SLOTS = ServerSettings.model_fields["concurrency"].default


class _PoolPerLane(httpx.AsyncBaseTransport):
    """httpx walks its whole pool for each request. With one pool for all, the client would be the bottleneck."""

    def __init__(self):
        limits = httpx.Limits(keepalive_expiry=2)
        self._pools = defaultdict(partial(httpx.AsyncHTTPTransport, verify=httpx.create_ssl_context(), limits=limits))

    async def handle_async_request(self, request):
        return await self._pools[LANE.get()].handle_async_request(request)


@dataclass
class Processes:
    name: str
    processes: list

    def cpu_seconds(self):
        """Of every process and all its descendants, ended ones included."""
        return sum(self._read(lambda process: sum(process.cpu_times()[:4])))

    def megabytes(self):
        return sum(self._read(lambda process: process.memory_info().rss)) / 10**6

    def percent_of_a_core(self, seconds):
        before = self.cpu_seconds()
        time.sleep(seconds)
        return 100 * (self.cpu_seconds() - before) / seconds

    def _read(self, gauge):
        for root in (psutil.Process(each.pid) for each in self.processes):
            for process in (root, *root.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    yield gauge(process)


class Contender(Processes):
    """`processes` has the host first, and then its databases."""

    def __init__(self, name, processes):
        super().__init__(name, processes)
        self.host = processes[0]
        self.http = httpx.AsyncClient(base_url=self.host.url, transport=_PoolPerLane(), timeout=330)
        self.client = LangGraphClient(self.http)


@contextlib.contextmanager
def towpath(config=PLAIN, slots=SLOTS, **options):
    with towpath_host(config, concurrency=slots, **options) as host:
        yield Contender("Towpath", [host])


@contextlib.contextmanager
def towpath_cluster(config=PLAIN):
    """One process that serves and runs, as Aegra is."""
    with services(durable=True) as both, towpath_host(config, concurrency=SLOTS, env=both.new_cluster()) as host:
        yield Contender("Towpath", [host, both.postgres.process, both.redis.process])


@contextlib.contextmanager
def langgraph_dev(config=PLAIN, slots=SLOTS):
    with langgraph_dev_host(config, concurrency=slots) as host:
        yield Contender("`langgraph dev`", [host])
