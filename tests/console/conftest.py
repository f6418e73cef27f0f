import shutil

import pytest

from tests.stations import runtime, start  # noqa: F401 (fixtures)

QUIET = ["--disable-background-networking", "--disable-component-update", "--enable-unsafe-swiftshader"]


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("there is no Chromium on PATH")
    api = pytest.importorskip("playwright.sync_api")
    api.expect.set_options(timeout=120_000)
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser):
    """Reduced motion makes the page redraw seldom, which spares a machine that has no graphics card."""
    with browser.new_context(viewport={"width": 1100, "height": 700}, reduced_motion="reduce") as context:
        context.set_default_timeout(120_000)
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []
