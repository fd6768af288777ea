import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium")):
        stop = pytest.fail if os.environ.get("SPAMFILTER_REQUIRE_PROGRAMS") else pytest.skip
        stop("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_page(browser):
    """Open an HTML file in offline Chromium.

    The test fails if the page makes a request, logs an error (as a violation of its Content
    Security Policy does), opens a dialog, or is wider than the viewport.
    """
    problems, pages = [], []

    def open_file(path, width=1280):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        page.on("request", lambda each: each.url == path.as_uri() or problems.append(each.url))
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        pages.append((page, width))
        return page

    yield open_file
    for page, width in pages:
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.close()
    assert not problems
