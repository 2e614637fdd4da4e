"""Fixtures last for this package only: while Playwright runs, no asyncio test can."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.pages.browsing import Tab
from tests.support.jobs import platform
from tests.support.model import scripted_model

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def model():
    with scripted_model() as endpoint:
        yield endpoint


@pytest.fixture(scope="package")
def jobs(model):
    with platform(model) as served:
        yield served


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        found = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
        path = next(filter(None, found), playwright.chromium.executable_path)
        if not Path(path).exists():
            missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            missing("Chromium is not installed. Put it on PATH, or run `playwright install chromium`.")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def tabs(browser):
    """Opens tabs, each in a browser profile of its own. None may have logged an error by the end."""
    opened = []

    def open_tab(url, **options):
        opened.append(Tab(browser.new_context(base_url=url, **options)))
        return opened[-1]

    yield open_tab
    errors = [error for tab in opened for error in tab.errors]
    for tab in opened:
        tab.page.context.close()
    assert errors == []


@pytest.fixture
def tab(tabs, jobs):
    return tabs(jobs.host.url)
