"""Options, markers and the order of the tests.

`--backend cluster` puts our server on Postgres and Redis, and leaves out the tests that this does not concern.
"""

import gc
import os

import pytest

from tests.support import certificates, forking, hosts, services

MARKERS = {
    "unit": "tests a decision with no server and no other process, so `make unit` runs it",
    "embedded": "is not repeated on the cluster: it concerns the embedded backend alone, or no backend",
    "services": "needs Postgres and Redis",
}
OTHER_HOSTS = {"official", "dev"}
LONGEST_FIRST = ("owners", "tests/bench", "tests/cluster", "official", "tests/deploy", "dev", "tests/docs")
LONGEST_FIRST += ("tests/server/runs/test_crashes", "tests/jobs")
"""Groups that are long or mostly wait. They start first, so that no core idles at the end."""


def pytest_addoption(parser):
    parser.addoption("--backend", choices=("embedded", "cluster"), default="embedded")


def pytest_configure(config):
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    certificates.trust_one_authority()
    hosts.fork = forking.Forked
    if config.getoption("backend") == "cluster":
        hosts.new_cluster = lambda: services.shared_services().new_cluster()


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What collection imports lives to the end, so the garbage collector need not walk it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    items.sort(key=rank_of)
    on_cluster = config.getoption("backend") == "cluster"
    if on_cluster:
        items[:] = filter(concerns_the_cluster, items)
    if services.MISSING and not os.environ.get("CI"):
        for item in items:
            if on_cluster or item.get_closest_marker("services"):
                item.add_marker(pytest.mark.skip(f"the cluster's tests need {' and '.join(services.MISSING)}"))


def group_of(item):
    """A file's tests stay in one process. So do all that share a `langgraph dev`, which is slow to start."""
    if {"official_server", "owners"} & set(item.fixturenames):
        return "owners"
    if "official" in item.fixturenames:
        return "official"
    return other_host_of(item) or item.nodeid.partition(".py")[0]


def rank_of(item):
    group = group_of(item)
    return next((rank for rank, start in enumerate(LONGEST_FIRST) if group.startswith(start)), len(LONGEST_FIRST))


def other_host_of(item):
    given = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return next((value for value in given if isinstance(value, str) and value in OTHER_HOSTS), None)


def concerns_the_cluster(item):
    return not (item.get_closest_marker("embedded") or item.get_closest_marker("unit") or other_host_of(item))
