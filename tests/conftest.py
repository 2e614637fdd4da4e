"""`--backend cluster` puts our server on Postgres and Redis, and leaves out the tests that this does not concern."""

import os

import pytest

from tests.support import hosts, services

OTHER_HOSTS = {"official", "dev"}


def pytest_addoption(parser):
    parser.addoption("--backend", choices=("embedded", "cluster"), default="embedded")


def pytest_configure(config):
    config.addinivalue_line("markers", "embedded: concerns the embedded backend alone")
    config.addinivalue_line("markers", "services: needs Postgres and Redis")
    if config.getoption("backend") == "cluster":
        hosts.new_cluster = lambda: services.shared_services().new_cluster()


def pytest_collection_modifyitems(config, items):
    on_cluster = config.getoption("backend") == "cluster"
    if on_cluster:
        items[:] = [item for item in items if not item.get_closest_marker("embedded") and not on_another_host(item)]
    if services.MISSING and not os.environ.get("CI"):
        for item in items:
            if on_cluster or item.get_closest_marker("services"):
                item.add_marker(pytest.mark.skip(f"the cluster's tests need {' and '.join(services.MISSING)}"))


def on_another_host(item):
    return hasattr(item, "callspec") and not OTHER_HOSTS.isdisjoint(map(str, item.callspec.params.values()))
