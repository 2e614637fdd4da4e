import pytest


@pytest.fixture
def ours(our_owners):
    return our_owners.member("ann")


@pytest.fixture
def jobs(owners):
    """Our server, then three replicas of the API under `langgraph dev`."""
    return owners.member("ann")
