"""What each setting means, which is the docstring under it."""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise

from streamdrift.config.section import Section


def meanings(section: type[Section]) -> dict[str, str]:
    """By key. One that is a section has none of its own."""
    owners = [owner for owner in section.__mro__ if issubclass(owner, Section)]
    return {key: text for owner in owners for key, text in _docstrings(owner.__module__)[owner.__name__].items()}


@cache
def _docstrings(module: str) -> dict[str, dict[str, str]]:
    """Of the attributes of each class."""
    return {
        node.name: {
            ast.unparse(first.target): ast.literal_eval(second.value)
            for first, second in pairwise(node.body)
            if isinstance(first, ast.AnnAssign) and isinstance(second, ast.Expr)
        }
        for node in ast.parse(inspect.getsource(sys.modules[module])).body
        if isinstance(node, ast.ClassDef)
    }
