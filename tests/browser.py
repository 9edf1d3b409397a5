"""Chromium, for the tests of pages."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 700}, "has_touch": True},
}


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program) as browser:
        yield browser


@pytest.fixture(params=SCREENS)
def page(request, chromium):
    """A tab that fails its test on a script error, or on a request beyond this machine."""
    problems = []

    def check(sent):
        if not sent.url.startswith(("file:", "data:", "http://127.0.0.1")):
            problems.append(sent.url)

    with chromium.new_context(**SCREENS[request.param]) as context:
        context.on("weberror", lambda failure: problems.append(failure.error))
        context.on("request", check)
        yield context.new_page()
    assert problems == []


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
