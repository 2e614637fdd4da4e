import pytest
from langgraph_sdk import get_client

from tests.support.hosts import towpath_host
from tests.support.protocol import PROJECT


@pytest.fixture(scope="package")
def host():
    env = {
        "TOWPATH_WEBHOOK_ALLOW_HOSTS": "127.0.0.1",
        "TOWPATH_HEARTBEAT_SECONDS": 0.3,
        "TOWPATH_LEASE_SECONDS": 30,
        "TOWPATH_STREAM_BUFFER_BYTES": 2_000_000,
    }
    with towpath_host(PROJECT / "langgraph.json", env=env, runner_apart=True) as running:
        yield running


@pytest.fixture
async def client(host):
    async with get_client(url=host.url, api_key=None) as connected:
        yield connected


@pytest.fixture
def http(client):
    return client.http.client
