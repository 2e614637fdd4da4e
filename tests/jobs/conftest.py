import pytest

from tests.support.jobs import platform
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
def official(model):
    """The test project on `langgraph dev`."""
    with platform(model, "langgraph-dev") as jobs:
        yield jobs


@pytest.fixture(params=["ours", "official"])
def jobs(request):
    """Each host in turn."""
    return request.getfixturevalue(request.param)
