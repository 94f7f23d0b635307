import re
import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.needs import program

TIMEOUT_MS = 60_000
expect.set_options(timeout=TIMEOUT_MS)


# Playwright runs an event loop while it is open, which must not outlast these tests.
@pytest.fixture(scope="module")
def browser():
    # The shell opens a tab in half the time.
    chromium = shutil.which("chromium-headless-shell") or program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            args=["--no-proxy-server", "--disable-gpu", "--enable-bfcache"],
            ignore_default_args=["--disable-back-forward-cache"],
        )
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, a blocked resource or a call to another host."""
    faults = []

    def check_message(message):
        if re.search(
            "Content Security Policy|(Type|Range|Reference)Error(?!: Failed to fetch)", message.text
        ):
            faults.append(message.text)

    def check_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:", "blob:")):
            faults.append(request.url)

    page = browser.new_page(viewport={"width": 1280, "height": 900}, timezone_id="Asia/Tokyo")
    page.set_default_timeout(TIMEOUT_MS)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", check_message)
    page.on("request", check_request)
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def http():
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client
