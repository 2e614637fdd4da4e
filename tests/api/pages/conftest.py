"""The browser lasts for this package only: while Playwright runs, no asyncio test can."""

import os
import shutil
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.pages.browsing import PATIENCE_MS, Tab

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def jobs(keyless):
    return keyless


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        found = (
            shutil.which(name) for name in ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
        )
        path = next(filter(None, found), playwright.chromium.executable_path)
        if not Path(path).exists():
            missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            missing("Chromium is not installed. Put it on PATH, or run `playwright install chromium`.")
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture(scope="package")
def profiles(browser):
    """Browser profiles by name. Each is a window that costs a second to open, so tests share them."""
    options = {"reduced_motion": "reduce", "ignore_https_errors": True}
    return cache(lambda name: browser.new_context(java_script_enabled=name != "no script", **options))


@pytest.fixture
def tabs(profiles):
    """Opens tabs, with no cookies. None may have logged an error by the end."""
    opened = []

    def open_tab(url, profile="usual"):
        context = profiles(profile)
        context.clear_cookies()
        if not context.pages:
            context.new_page()  # keeps the window open
        opened.append(Tab(context.new_page(), url))
        return opened[-1]

    yield open_tab
    errors = [error for tab in opened for error in tab.errors]
    for tab in opened:
        tab.page.close()
    assert errors == []


@pytest.fixture
def tab(tabs, jobs):
    return tabs(jobs.host.url)
