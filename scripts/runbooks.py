"""Writes docs/runbooks.md as the web page that alerts link to.

Usage: python scripts/runbooks.py
"""

import posixpath
import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "config/prometheus/assets/runbooks.html"
_HEAD = """<!doctype html>
<!-- Written by `make runbooks` from docs/runbooks.md. -->
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>streamdrift runbooks</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 50rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse }
th, td { border: 1px solid #bbb; padding: .3rem .6rem; text-align: left }
pre { overflow-x: auto }
:target { background: #fe9 }
</style>
"""


def page() -> str:
    html = MarkdownIt("commonmark").enable("table").render((ROOT / "docs/runbooks.md").read_text())
    html = re.sub(r"<(h\d)>(.+?)<", lambda found: f'<{found[1]} id="{_anchor(found[2])}">{found[2]}<', html)
    return _HEAD + re.sub(r'<a href="([^#"]+)[^"]*">(.+?)</a>', _by_name, html, flags=re.DOTALL)


def _anchor(heading: str) -> str:
    return heading.lower().replace(" ", "-")


def _by_name(link: re.Match[str]) -> str:
    """The other files are not served, so a link to one becomes its path in the repository."""
    path = posixpath.normpath(f"docs/{link[1]}")
    return link[2] if path in link[2] else f"{link[2]} (<code>{path}</code>)"


if __name__ == "__main__":
    PAGE.parent.mkdir(exist_ok=True)
    PAGE.write_text(page())
