import shutil

import pytest

from tests.support.service import serving


@pytest.fixture
def client(memory):
    with serving(memory) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    """One for each module: while Playwright runs, no other test could start an event loop."""
    from playwright.sync_api import sync_playwright

    # The shell is the same engine without the windows, and much lighter.
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        yield browser
        browser.close()
