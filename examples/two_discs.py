"""Which detector tells real drift from virtual? The two-disc experiment, over many seeds.

    python examples/two_discs.py [SEEDS]

Each class is a disc of 50 points, and a fixed logistic model divides them. The discs are then moved: three times so
that the model fails, and twice along its boundary. The design is Govind Nair's, in "Detecting Concept Drift".
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from streamdrift.detectors import DomainClassifier, MarginDensity, ScoreKL

POINTS, FOLDS = 50, 5
ORIGINAL = (0.55, 0.50), (0.35, 0.50)
MOVES = {
    "real 1": ((0.50, 0.50), (0.50, 0.50)),
    "real 2": ((0.50, 0.35), (0.50, 0.55)),
    "real 3": ((0.50, 0.55), (0.50, 0.35)),
    "virtual 4": ((0.55, 0.60), (0.35, 0.40)),
    "virtual 5": ((0.55, 0.40), (0.35, 0.60)),
}


class Outcome(NamedTuple):
    accuracy: float
    margin: float
    margin_alarm: float
    kl: float
    kl_alarm: float
    forest_auc: float


def score(points):
    return expit(46.767 - 85.186 * points[:, 0] - 17.265 * points[:, 1])


def trial(seed, forest=True):
    """An outcome for each move. A threshold is the mean plus one SD over folds of the original."""
    rng = np.random.default_rng(seed)
    radius, angle = rng.uniform(0, 0.15, 2 * POINTS), rng.uniform(0, 2 * np.pi, 2 * POINTS)
    offsets = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    original = np.repeat(ORIGINAL, POINTS, axis=0) + offsets
    reference = score(original)
    margin, kl = MarginDensity(reference), ScoreKL(reference, bins=8)
    folds = np.split(rng.permutation(reference), FOLDS)
    margins = [margin.density(fold) for fold in folds]
    kls = [ScoreKL(np.delete(folds, at, axis=0), bins=8).measure(fold) for at, fold in enumerate(folds)]
    domain = DomainClassifier({"x1": original[:, 0], "x2": original[:, 1]}, seed=seed)

    for centres in MOVES.values():
        points = np.repeat(centres, POINTS, axis=0) + offsets
        scores = score(points)
        yield Outcome(
            np.mean((scores > 0.5) == (np.arange(2 * POINTS) >= POINTS)),
            margin.density(scores),
            margin.density(scores) > np.mean(margins) + np.std(margins, ddof=1),
            kl.measure(scores),
            kl.measure(scores) > np.mean(kls) + np.std(kls, ddof=1),
            domain.measure({"x1": points[:, 0], "x2": points[:, 1]}).auc if forest else np.nan,
        )


def experiment(seeds, forests):
    """The mean outcome of each move. Only the first so many seeds fit `forests`, which take most of the time."""
    means = np.nanmean([list(trial(seed, seed < forests)) for seed in range(seeds)], axis=0)
    return {move: Outcome(*row) for move, row in zip(MOVES, means, strict=True)}


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    print(f"{'drift':10} accuracy  margin density (alarms)  score KL (alarms)  forest AUC")
    for move, found in experiment(seeds, forests=min(seeds, 20)).items():
        margin, kl = f"{found.margin:.2f} ({found.margin_alarm:.0%})", f"{found.kl:.2f} ({found.kl_alarm:.0%})"
        print(f"{move:10} {found.accuracy:8.2f}  {margin:>23}  {kl:>17}  {found.forest_auc:10.2f}")
