"""Scored traffic whose truth is known, for the verdict benchmark and the tests."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
from scipy.special import expit

START = datetime(2026, 3, 2, tzinfo=UTC)  # a Monday
HOUR = 3_600_000
WEIGHTS = {"amount": 1.1, "velocity": 0.9, "tenure": -0.7, "distance": 0.4}  # `basket` and `channel` have none
RARE = -6.5  # a bias that makes about 0.5% of events positive


class Traffic:
    """Change `x` to move the inputs, `logit` to move the scores alone, and `truth` to move the outcomes alone."""

    def __init__(self, seed, hours, rate=500, bias=-1.0, rhythm=0.0, wander=0.0):
        """`rhythm` and `wander` are in standard deviations: a swing by the clock, and one that lasts a few hours."""
        self.rng = rng = np.random.default_rng(seed)
        clock = np.arange(hours)
        night = np.exp(2 * np.cos(2 * np.pi * (clock - 3) / 24) - 2)  # a peak at 03:00, not a sine
        self.hour = np.repeat(clock, rng.poisson(rate * (1.25 - 0.8 * night if rhythm else np.ones(hours))))
        self.n, self.bias = len(self.hour), bias
        self.time = int(START.timestamp() * 1000) + np.sort(self.hour * HOUR + rng.integers(0, HOUR, self.n))
        level = rng.normal(0, wander, (hours, 5))
        for at in range(1, hours):
            level[at] = 0.7 * level[at - 1] + 0.71 * level[at]
        level[:, 1] += rhythm * night
        level[:, 0] += rhythm * 0.6 * (clock // 24 % 7 >= 5)
        self.x = {name: rng.normal(size=self.n) + level[self.hour, at] for at, name in enumerate([*WEIGHTS, "basket"])}
        self.channel = rng.choice(["web", "app", "store", "phone"], self.n, p=[0.45, 0.3, 0.2, 0.05])
        self.logit, self.truth = np.zeros(self.n), np.zeros(self.n)
        self._luck = rng.random(self.n)

    def after(self, hour, share=1.0):
        """A mask of this share of the events from `hour` on."""
        return (self.hour >= hour) & (self.rng.random(self.n) < share)

    @property
    def risk(self):
        """The logit that the inputs call for."""
        return self.bias + sum(weight * np.nan_to_num(self.x[name]) for name, weight in WEIGHTS.items())

    @property
    def positive(self):
        return self._luck < expit(self.risk + self.truth)

    def frame(self, **columns):
        """Columns given by name are added; in a float one, NaN is null."""
        shown = self.x | {"amount": np.exp(3 + self.x["amount"]).round(2)} | columns
        return pl.DataFrame(
            {
                "id": np.arange(self.n),
                "ts": pl.Series(self.time).cast(pl.Datetime("ms", "UTC")),
                "score": expit(self.risk + self.logit).round(7),
                "channel": self.channel,
            }
            | {name: pl.Series(values, nan_to_null=True) for name, values in shown.items()}
        )

    def labelled(self, known=True, delay=0.0, **columns):
        """With labels for the `known` events, each `delay` hours after its event."""
        when = pl.Series((self.time + np.multiply(delay, HOUR)).astype(np.int64)).cast(pl.Datetime("ms", "UTC"))
        return self.frame(label=np.where(known, self.positive, np.nan), label_ts=when, **columns)
