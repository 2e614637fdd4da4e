import pytest

from tests.access.team import team_on
from tests.support.model import scripted_model


@pytest.fixture(scope="package")
def model():
    with scripted_model() as endpoint:
        yield endpoint


@pytest.fixture(scope="package")
def ours(model):
    with team_on(model) as team:
        yield team


@pytest.fixture(scope="package")
def official(model):
    with team_on(model, "langgraph-dev") as team:
        yield team


@pytest.fixture(params=["ours", "official"])
def team(request):
    """Each host in turn."""
    return request.getfixturevalue(request.param)
