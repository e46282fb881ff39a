"""The blocks of code in docs/recipes.md, so that tests run what a reader copies."""

import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text()


def recipe(heading):
    """The first block in each language under a heading."""
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return dict(reversed(re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL)))
