"""Who is measured: this checkout, the release before it, and the peers. `make bench` installs the others."""

import compileall
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.processes import Cost, Pinned, require

_ROOT = Path(__file__).parents[2]
_BASELINES = Path(__file__).with_name("baselines.py")


class Contender(NamedTuple):
    """An installation of Python. Its option keeps the current folder, and for the others PYTHONPATH, off its path."""

    name: str
    python: Path
    option: str

    @classmethod
    def apart(cls, name: str) -> "Contender":
        return cls(name, _ROOT / ".venv" / name / "bin/python", "-I")

    def command(self, *words: object) -> list[object]:
        require(self.python.exists(), f"There is no {self.python}. `make bench` installs it.")
        return [self.python, self.option, *words]

    def streamdrift(self, *words: object, overrides: Sequence[str] = ()) -> list[object]:
        return self.command(self.python.with_name("streamdrift"), *words, *(f"--set={each}" for each in overrides))

    def baseline(self, name: str, *arguments: object, folder: Path) -> Cost:
        """A baseline times itself, and leaves out its start-up."""
        with Pinned(self.command(_BASELINES, name, *arguments), folder / f"{name}.log") as child:
            child.cpu_at_exit()
        return Cost(*json.loads(child.log.read_text().splitlines()[-1]))


OWN = Contender("this checkout", Path(sys.executable), "-P")
RELEASE, QUIX, PATHWAY = map(Contender.apart, ("release", "quix", "pathway"))


def prepare() -> None:
    """Makes sure that this checkout and the release each import their own code, and that both are byte-compiled."""
    for contender, home in ((OWN, _ROOT / "streamdrift"), (RELEASE, RELEASE.python.parents[1])):
        words = contender.command("-c", "import streamdrift; print(*streamdrift.__path__)")
        package = Path(subprocess.check_output(words, text=True).strip()).resolve()
        require(package.is_relative_to(home.resolve()), f"{contender.python} imports streamdrift from {package}.")
        compileall.compile_dir(package, quiet=1)
