"""Chromium, for the tests of pages."""

import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture
def page():
    """A tab that fails its test on any script error, or any request beyond this machine."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program) as browser:
        tab, problems = browser.new_page(), []
        tab.on("pageerror", problems.append)
        tab.on(
            "request",
            lambda r: (
                r.url.startswith(("file:", "data:", "http://127.0.0.1")) or problems.append(r.url)
            ),
        )
        yield tab
        assert problems == []
