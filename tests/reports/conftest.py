"""Fixtures for the tests that open the HTML report in a browser."""

import pytest

from pytest_edgeperf.reports.html import page
from tests.support.browser import chromium, showing


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Give a function that opens the report of some results, for a `with` block."""

    def show(*results, **view):
        path = tmp_path / "report.html"
        path.write_text(page(results), "utf-8")
        return showing(browser, path, **view)

    return show
