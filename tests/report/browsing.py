"""A real browser, for the tests of report.html and of the live page."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_ALL_DRAWN = "[...document.querySelectorAll('.chart')].every(c => c.querySelector('.main-svg .cartesianlayer *'))"


@contextmanager
def chromium(unavailable):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        unavailable("Pages are tested in Chromium: install it, so that `chromium` is on the PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        # Far from UTC, so that a chart in the reader's time would show.
        context = browser.new_context(timezone_id="Pacific/Auckland")
        context.set_default_timeout(90_000)
        yield context
        browser.close()


@contextmanager
def watched(browser, own):
    """A tab. It fails the test if a page asks for anything but what begins with `own`, logs or opens a dialog."""
    page, trouble = browser.new_page(), []
    page.on("request", lambda request: request.url.startswith((own, "data:", "blob:")) or trouble.append(request))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    yield page
    page.close()
    assert not trouble


def unfold(page):
    """Opens all that is folded, and draws every chart."""
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.wait_for_function(f"() => {_ALL_DRAWN}")
