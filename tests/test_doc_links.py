"""Every relative link in the README and the manual leads to a file, and to a heading if it names one."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)", prose(page)):
        url = urlsplit(link)
        target = page.parent / (url.path or page.name)
        if not url.scheme and (not target.exists() or (url.fragment and url.fragment not in anchors(target))):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert list(broken_links(page)) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# TLS, `SASL`\n```sh\n# comment\n```\n"
        "[a](#tls-sasl) [b](page.md#comment) ![c](gone.png) [d](https://example.com/gone.md)\n"
    )
    assert list(broken_links(page)) == ["page.md#comment", "gone.png"]
