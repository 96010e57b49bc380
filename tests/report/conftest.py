import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a report offline. The test fails if the page logs an error, opens a dialog or asks for anything."""
    context = browser.new_context(offline=True)
    faults = []

    def open_page(path, width=1366):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url != path.as_uri() and faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture
def only_sections(monkeypatch):
    """Swaps the report's sections for the given ones: drawing them all is slow."""
    return lambda **sections: monkeypatch.setattr("emosight.reporting.page.SECTIONS", sections)
