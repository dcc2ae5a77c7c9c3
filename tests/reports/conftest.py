import shutil

import pytest

from tests.analysis.run_fixtures import markup, simulated_run, study_directory, write_run  # noqa: F401

_OFFLINE_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-first-run",
]


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE_ARGUMENTS)


@pytest.fixture
def open_report(browser):
    """Return a function that opens a report. A console message, an error or any request fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 900}, offline=True)
    errors = []

    def open_page(path):
        page, url = context.new_page(), path.as_uri()
        page.on("pageerror", errors.append)
        page.on("console", errors.append)
        page.on("request", lambda request: request.url == url or errors.append(request.url))
        page.goto(url)
        if page.locator("#timelines").count():
            page.locator("#view:not(:empty)").wait_for()
        return page

    yield open_page
    context.close()
    assert errors == []
