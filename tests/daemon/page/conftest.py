import os

import pytest
from playwright.sync_api import expect

from tests.support.page import CHROMIUM, DESKTOP, chromium

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")  # Playwright's event loop must not outlive these tests
def browser():
    if not CHROMIUM:
        excuse = pytest.fail if os.environ.get("REQUIRE_CHROMIUM") else pytest.skip
        excuse("needs chromium on the PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser):
    """Lists its requests in `requested`. A script's error or a breach of policy fails the test."""
    page = browser.new_page(viewport=DESKTOP, timezone_id="UTC")
    page.set_default_timeout(60_000)
    page.requested, errors = [], []
    page.on("request", lambda request: page.requested.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda line: "Failed to load" in line.text or errors.append(line.text))
    yield page
    page.close()
    assert not errors
