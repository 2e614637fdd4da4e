import json

import pytest

from tests.integrations.receiver import SECRET, receiving
from tests.support.jobs import PROJECT, Platform, platform
from tests.support.model import scripted_model

KEYS = {owner: f"{owner}-key-0123456789abcdef0123" for owner in ("ann", "bob", "cy", "ops")}


def login(owner):
    return {"authorization": f"Bearer {KEYS[owner]}"}


def as_owner(jobs, owner):
    return Platform(jobs.host, jobs.journal, login(owner))


@pytest.fixture(scope="session")
def model():
    with scripted_model() as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def receiver():
    with receiving() as server:
        yield server


@pytest.fixture(scope="session")
def collector(receiver):
    return receiver.inbox()


@pytest.fixture(scope="session")
def env(receiver, collector):
    return {
        "TOWPATH_API_KEYS": ",".join(f"{owner}:{key}" for owner, key in KEYS.items()),
        "TOWPATH_WEBHOOK_SECRET": SECRET,
        "TOWPATH_WEBHOOK_ALLOW_HOSTS": f"127.0.0.1:{receiver.server_port}",
        "TOWPATH_WEBHOOK_RETRY_SECONDS": "0.1,0.2",
        "TOWPATH_MAX_SCHEDULES": "6",
        "TOWPATH_METRICS_OWNERS": "ops",
        "TOWPATH_OTLP_ENDPOINT": collector.url,
        "TOWPATH_LOG_FORMAT": "json",
    }


@pytest.fixture(scope="package")
def ours(model, env):
    """Our server."""
    with platform(model, env=env, headers=login("ann")) as jobs:
        yield jobs


@pytest.fixture(scope="package")
def replicas(model, env, tmp_path_factory):
    """`langgraph dev`, with three replicas of the API."""
    config, project = tmp_path_factory.mktemp("replicas") / "langgraph.json", json.loads(PROJECT.read_text())
    project["http"]["app"] = "tests.integrations.replicas:app"
    config.write_text(json.dumps(project))
    with platform(model, "langgraph-dev", env=env, config=config, headers=login("ann")) as jobs:
        yield jobs


@pytest.fixture(params=["ours", "replicas"])
def jobs(request):
    return request.getfixturevalue(request.param)
