"""In this folder `ours` and `jobs` are signed in, on the hosts that have keys, webhooks, metrics and traces."""

import pytest


@pytest.fixture
def ours(our_owners):
    return our_owners.member("ann")


@pytest.fixture
def jobs(owners):
    """Our server, then three replicas of the API under `langgraph dev`."""
    return owners.member("ann")
