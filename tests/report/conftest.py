"""A real browser, and real results to show in it."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright
from reported import DRIFTING, quietly, stream

from streamdrift import write_report

_ALL_DRAWN = "[...document.querySelectorAll('.chart')].every(c => c.querySelector('.main-svg .cartesianlayer *'))"


@pytest.fixture(scope="module")
def drifted():
    return quietly(stream(), DRIFTING)


@pytest.fixture(scope="module")
def browser(unavailable):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        unavailable("The report is tested in Chromium: install it, so that `chromium` is on the PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        # Far from UTC, so that a chart in the reader's time would show.
        context = browser.new_context(timezone_id="Pacific/Auckland")
        context.set_default_timeout(90_000)
        yield context
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report, and fails if the page asks for anything, logs anything or opens a dialog."""

    @contextmanager
    def open_report(result, unfolded=True):
        address, page, trouble = write_report(result, tmp_path).as_uri(), browser.new_page(), []
        page.on(
            "request", lambda request: request.url.startswith((address, "data:", "blob:")) or trouble.append(request)
        )
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(address)
        if unfolded:
            page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            page.evaluate("dispatchEvent(new Event('beforeprint'))")
            page.wait_for_function(f"() => {_ALL_DRAWN}")
        yield page
        page.close()
        assert not trouble

    return open_report
