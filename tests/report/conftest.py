"""A real browser, and real results to show in it."""

from contextlib import contextmanager

import pytest
from reported import DRIFTING, quietly, stream

from streamdrift import write_report
from tests.report.browsing import chromium, unfold, watched


@pytest.fixture(scope="module")
def drifted():
    return quietly(stream(), DRIFTING)


@pytest.fixture(scope="module")
def browser(unavailable):
    with chromium(unavailable) as context:
        yield context


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report."""

    @contextmanager
    def open_report(result, unfolded=True):
        address = write_report(result, tmp_path).as_uri()
        with watched(browser, address) as page:
            page.goto(address)
            if unfolded:
                unfold(page)
            yield page

    return open_report
