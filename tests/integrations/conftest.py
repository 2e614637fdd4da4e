import pytest


@pytest.fixture
def ours(our_team):
    return our_team.member("ann")


@pytest.fixture
def jobs(team):
    """Our server, then three replicas of the API under `langgraph dev`."""
    return team.member("ann")
