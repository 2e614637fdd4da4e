import pytest

from tests.compatibility.servers import PROJECT, RELEASED_CONFIG, serving
from tests.support.hosts import ROOT


@pytest.fixture(scope="module")
def packaged_server():
    """Today's server on the released langgraph.json, which names four graphs."""
    with serving(RELEASED_CONFIG) as server:
        yield server


@pytest.fixture(scope="module")
def project_server():
    with serving(PROJECT) as server:
        yield server


@pytest.fixture
def checkout():
    return ROOT
