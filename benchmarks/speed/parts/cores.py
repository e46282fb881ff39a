"""Whether a backtest of several models, and a sweep, keep all cores busy."""

from pathlib import Path

from benchmarks.speed.contenders import OWN
from benchmarks.speed.figures import at_least, show
from benchmarks.speed.inputs.cards import REFERENCE, of_models, payments
from benchmarks.speed.processes import CORES, require
from benchmarks.speed.replays import replay

_MODELS, _EFFECTS = 8, ["0.06", "0.09", "0.12", "0.18"]
_BUSY = 0.75  # of each core; starting, and writing the report, cannot be shared out


def measure(days: int, rate: int, folder: Path) -> bool:
    require(len(CORES) > 1, "There is only one core.")
    (models := of_models(_MODELS, REFERENCE + 24 * days, rate)).write_parquet(several := folder / "several.parquet")
    (single := payments(REFERENCE + 2 * 24 * days, rate)[0]).write_parquet(one := folder / "one.parquet")
    sweep = f"--sweep=alerts.min_effect={','.join(_EFFECTS)}"
    met = [
        _busy(f"{_MODELS} models", _MODELS, several, events=len(models)),
        _busy(f"a sweep of {len(_EFFECTS)}", len(_EFFECTS), one, sweep, events=len(_EFFECTS) * len(single)),
    ]
    return all(met)


def _busy(name: str, jobs: int, file: Path, *words: str, events: int) -> bool:
    cost, _ = replay(OWN, file, *words, events=events, core=None)
    show(name, cost._replace(peak=0))  # that of the workers is not known
    return at_least(f"CPU time / wall time, {name}", [cost.cpu / cost.wall], _BUSY * min(jobs, len(CORES)))
