import json
import os

import pytest

from tests.support import postgres_store, services
from tests.support.jobs import PROJECT, platform
from tests.support.model import scripted_model


@pytest.fixture(scope="session")
def model():
    with scripted_model() as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def ours(model):
    """The test project on our server."""
    with platform(model, runner_apart=True) as jobs:
        yield jobs


@pytest.fixture(scope="session")
def official(model, tmp_path_factory):
    """The test project on `langgraph dev`, with LangGraph's Postgres store."""
    if services.MISSING and not os.environ.get("CI"):
        pytest.skip(f"this host needs {' and '.join(services.MISSING)}")
    config = tmp_path_factory.mktemp("official") / "langgraph.json"
    config.write_text(
        json.dumps(json.loads(PROJECT.read_text()) | {"store": {"path": f"{postgres_store.__file__}:store"}})
    )
    env = {"STORE_URL": services.shared_services().postgres.new_database()}
    with platform(model, "langgraph-dev", config=config, env=env) as jobs:
        yield jobs


@pytest.fixture(params=["ours", "official"])
def jobs(request):
    """Each host in turn."""
    return request.getfixturevalue(request.param)
