"""A real browser, which notes everything that a page should not do."""

import contextlib
import os

from playwright.sync_api import sync_playwright

from tests.support.tools import library_path, tool


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=tool("chromium", "google-chrome"),
            args=["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
            env=os.environ | {"LD_LIBRARY_PATH": library_path()},
            timeout=180_000,
        )
        with contextlib.closing(browser):
            yield browser


@contextlib.contextmanager
def showing(browser, path, width=1280, scheme="light"):
    """Fails at the end on any console error, dialog or request."""
    page = browser.new_page(viewport={"width": width, "height": 900}, color_scheme=scheme)
    page.set_default_timeout(120_000)
    faults = []
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append("a dialog"), dialog.dismiss()))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    with contextlib.closing(page):
        page.goto(path.as_uri())
        yield page
    assert faults == []


def layers(details):
    """List the first cell of each row in the table of ops."""
    return details.locator(".ops tbody td:first-child").all_text_contents()


def drawn(details, chart):
    """Return the values of each line or set of bars in a chart."""
    return details.locator(f"[data-chart={chart}]").evaluate(
        "canvas => Chart.getChart(canvas).data.datasets.map(set => set.data)"
    )
