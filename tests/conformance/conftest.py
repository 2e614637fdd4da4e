"""Every test here runs on our server and on `langgraph dev`."""

import contextlib
import functools

import pytest
from langgraph_sdk import get_client

from tests.support.hosts import langgraph_dev_host, towpath_host
from tests.support.protocol import PROJECT

OURS = functools.partial(towpath_host, runner_apart=True, env={"TOWPATH_LEASE_SECONDS": 30})
HOSTS = {"ours": OURS, "dev": langgraph_dev_host}


@pytest.fixture(scope="package")
def started_hosts():
    """Starts each host once, however the tests are ordered."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda name: stack.enter_context(HOSTS[name](PROJECT / "langgraph.json")))


@pytest.fixture(params=HOSTS)
def host(request, started_hosts):
    return started_hosts(request.param)


@pytest.fixture
async def client(host):
    async with get_client(url=host.url, api_key=None) as connected:
        yield connected
