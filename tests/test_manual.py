"""The manual's links lead somewhere, and the commands, options and modules that it names exist."""

import re
import shlex
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from streamdrift.cli.parser import parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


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


def test_the_readme_lists_every_page():
    index = (ROOT / "README.md").read_text("utf-8").partition("## Manual")[2]
    assert set(re.findall(r"\(docs/(.+?)\)", index)) == {page.name for page in ROOT.glob("docs/*.md")}


def test_the_pages_that_code_and_settings_name_exist():
    patterns = "streamdrift/**/*.py", "streamdrift/**/*.html", "config/**/*.y*ml", "*.yml"
    texts = (file.read_text("utf-8") for pattern in patterns for file in ROOT.glob(pattern))
    named = {name for text in texts for name in re.findall(r"docs/[\w-]+\.md", text)}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_every_command_that_is_shown_parses():
    shown = "".join(block for page in PAGES for block in re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.S))
    lines = re.findall(r"^streamdrift (.*)", shown.replace("\\\n", ""), re.MULTILINE)
    assert lines
    for line in lines:
        assert parse(shlex.split(line, comments=True))["command"] == line.split()[0]


def test_the_reference_has_every_command_and_option(capsys):
    def helped(*words):
        with pytest.raises(SystemExit):
            parse([*words, "--help"])
        return capsys.readouterr().out

    page = (ROOT / "docs/commands.md").read_text("utf-8")
    names = re.findall(r"^  (\w+) ", helped(), re.MULTILINE)
    assert [name for name in names if f"`{name}`" not in page] == []
    options = re.compile(r"--[a-z][a-z-]*")
    documented = options.findall(re.sub(r"`python .*?`", "", page))
    assert set(documented) == set(options.findall("".join(map(helped, names))))


def test_the_modules_in_the_architecture_exist():
    named = re.findall(r"`(\w+/[\w/.]+)`", prose(ROOT / "docs/architecture.md"))
    assert named
    assert [name for name in named if not (ROOT / name).exists() and not (ROOT / "streamdrift" / name).exists()] == []
