"""`--backend cluster` puts our server on Postgres and Redis, and leaves out the tests that this does not concern."""

import os

import pytest

from tests.support import forking, hosts, services

SLOW = tuple(f"tests/{name}" for name in ("bench", "access", "cluster", "deploy", "docs", "server/runs/test_crashes"))
"""These mostly wait. They start first, so that no core idles at the end."""
OTHER_HOSTS = {"official", "dev"}


def pytest_addoption(parser):
    parser.addoption("--backend", choices=("embedded", "cluster"), default="embedded")


def pytest_configure(config):
    config.addinivalue_line("markers", "embedded: concerns the embedded backend alone")
    config.addinivalue_line("markers", "services: needs Postgres and Redis")
    hosts.fork = forking.Forked
    if config.getoption("backend") == "cluster":
        hosts.new_cluster = lambda: services.shared_services().new_cluster()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW))
    on_cluster = config.getoption("backend") == "cluster"
    if on_cluster:
        items[:] = [item for item in items if not item.get_closest_marker("embedded") and not on_another_host(item)]
    if services.MISSING and not os.environ.get("CI"):
        for item in items:
            if on_cluster or item.get_closest_marker("services"):
                item.add_marker(pytest.mark.skip(f"the cluster's tests need {' and '.join(services.MISSING)}"))


def group_of(item):
    """A file's tests stay in one process. So do all that share a `langgraph dev`, which is slow to start."""
    folder = item.path.relative_to(hosts.ROOT / "tests").parts[0]
    if "official_server" in item.fixturenames or folder == "access" or "owners" in item.fixturenames:
        return "owners"
    return folder if on_another_host(item) else item.nodeid.partition(".py")[0]


def on_another_host(item):
    return hasattr(item, "callspec") and not OTHER_HOSTS.isdisjoint(map(str, item.callspec.params.values()))
