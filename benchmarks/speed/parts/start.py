"""How soon `--help` and a mistake in the settings are answered, against the release."""

from pathlib import Path
from statistics import median

from benchmarks.speed.contenders import OWN, RELEASE, Contender
from benchmarks.speed.figures import show, under
from benchmarks.speed.processes import Pinned, require

_ROUNDS = 9  # each takes a second or two


def measure(folder: Path) -> bool:
    (file := folder / "one.jsonl").write_text('{"ts": "2026-01-05T00:00:00Z", "score": 0.5}\n')
    mistake = ["replay", file, "--set=window.sise=1h"]
    return _compare("--help", ["--help"], 0, "replay", folder) & _compare("a mistake", mistake, 2, "sise", folder)


def _compare(name: str, words: list[object], status: int, answer: str, folder: Path) -> bool:
    def seconds(contender: Contender) -> float:
        with Pinned(contender.streamdrift(*words), folder / "start.log") as child:
            cpu = child.cpu_at_exit(status)
        require(answer in child.log.read_text(), f"The answer does not say {answer!r}.")
        return cpu

    rounds = [(seconds(RELEASE), seconds(OWN)) for _ in range(_ROUNDS)]
    for contender, times in zip((RELEASE, OWN), zip(*rounds, strict=True), strict=True):
        show(f"{contender.name}, {name}", f"{1000 * median(times):.0f} ms CPU")
    return under(f"time for {name} / the release's", [own / release for release, own in rounds], 1 / 3)
