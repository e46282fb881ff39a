"""The events that every contender reads: card payments of about 400 bytes, with 18 numbers and 2 texts as features."""

import os
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from streamdrift.times import DAY, HOUR

START = 20_458 * DAY  # a Monday
NUMBERS = ["amount", "velocity", "tenure", "distance", *(f"v{number}" for number in range(1, 15))]
TEXTS = {"channel": ["web", "app", "store", "phone"], "country": ["GB", "FR", "DE", "ES", "IT", "NL", "PL", "US"]}
SIGNALS = {"score_kl", "margin_density", "domain_auc"}
_WEIGHTS, _BIAS = np.array([1.1, 0.9, -0.7, 0.4]), -6.5  # about 0.5% of events are positive


@dataclass(frozen=True)
class Stream:
    """Hourly windows. The first quarter are the reference, and `amount` moves in the last sixth."""

    windows: int = 30
    per_window: int = 100_000  # over all models
    models: int = 1
    drifts: bool = True

    @property
    def events(self) -> int:
        return self.windows * self.per_window

    @property
    def reference(self) -> int:
        return max(4, self.windows // 4)

    @property
    def onset(self) -> int:
        return self.windows - max(4, self.windows // 6) if self.drifts else self.windows

    @property
    def overrides(self) -> list[str]:
        return [f"reference.windows={self.reference}"]

    def file(self, folder: Path) -> Path:
        """As JSON Lines, written when it is first asked for."""
        if not (file := folder / f"{'-'.join(map(str, astuple(self)))}.jsonl").exists():
            with file.open("wb") as lines:
                for window in range(self.windows):
                    self.frame(window).write_ndjson(lines)
                os.fsync(lines.fileno())  # lest the disk be busy during a measurement
        return file

    def frame(self, window: int) -> pl.DataFrame:
        rng, count = np.random.default_rng(window), self.per_window
        numbers = rng.normal(size=(len(NUMBERS), count))
        numbers[0] += 0.5 * (window >= self.onset)
        time = START + window * HOUR + np.sort(rng.integers(0, HOUR, count))
        features = dict(zip(NUMBERS, numbers.round(3), strict=True)) | {"amount": np.exp(3 + numbers[0]).round(2)}
        features |= {name: pl.Series(words)[rng.integers(0, len(words), count)] for name, words in TEXTS.items()}
        return pl.select(
            id="payment-" + pl.Series(10**9 + window * count + np.arange(count)).cast(pl.String),
            ts=pl.Series(time).cast(pl.Datetime("ms")).dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ"),
            model="fraud-" + pl.Series(rng.permutation(count) % self.models).cast(pl.String),
            model_version=pl.lit("7"),
            score=pl.Series(scores(numbers)).round(6),
            features=pl.DataFrame(features).to_struct(),
        )


def scores(numbers: np.ndarray) -> np.ndarray:
    """`numbers` has a row for each feature."""
    return expit(_BIAS + _WEIGHTS @ numbers[: len(_WEIGHTS)])
