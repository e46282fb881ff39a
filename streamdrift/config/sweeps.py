"""The combinations of settings that `--sweep` asks for."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, product

from streamdrift.errors import UserError


def variations(sweeps: Sequence[str]) -> list[list[str]]:
    """Every combination of values from `key=a,b,c` options, as overrides."""
    choices = []
    for sweep in sweeps:
        key, _, values = sweep.partition("=")
        if not key.strip() or not values.strip():
            raise UserError(f"--sweep {sweep} needs the form key=a,b,c, such as window.size=1h,6h,1d.")
        choices.append([f"{key.strip()}={value.strip()}" for value in dict.fromkeys(_values(values))])
    return [list(combination) for combination in product(*choices)]


def _values(text: str) -> Iterator[str]:
    """Splits at commas, but not at those inside a list or a section."""
    depth, start = list(accumulate((char in "[{") - (char in "]}") for char in text)), 0
    for at, char in enumerate(text):
        if char == "," and not depth[at]:
            yield text[start:at]
            start = at + 1
    yield text[start:]
