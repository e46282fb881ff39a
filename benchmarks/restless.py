"""Traffic that never sits still, and in which nothing is wrong.

Six kinds of customer keep their own hours. Their mix wanders from day to day, and moves with paydays, holidays and
growth. Amounts creep up. Cards pay several times in a row, and now and then one pays dozens of times.
"""

import numpy as np

from benchmarks.traffic import HOUR, START, WEIGHTS, Traffic

KINDS = 6
PAYDAYS, HOLIDAYS = range(25, 400, 30), range(35, 400, 49)  # days from the start; the holidays are Mondays
CHANNELS = np.array(["web", "app", "store", "phone"])
_SHARES = np.array([0.3, 0.25, 0.15, 0.12, 0.1, 0.08])
_BUSIEST_HOUR = np.array([12, 18, 9, 21, 14, 2])
_AT_WEEKENDS = np.array([1.2, 1.1, 0.2, 1.8, 0.4, 1.5])
_ON_PAYDAYS = np.array([1.2, 1.4, 1.0, 1.3, 2.5, 1.0])


class Restless(Traffic):
    """It has `card`, which is the entity, and `merchant`, of which there are thousands."""

    def __init__(self, seed, hours, rate=500, bias=-5.0):
        self.rng = rng = np.random.default_rng([seed, 11])
        traits = rng.normal(0, 0.4, (KINDS, len(WEIGHTS) + 1))
        channels = rng.dirichlet([4, 3, 3, 1], KINDS).cumsum(axis=1)[:, :-1]
        counts = rng.poisson(rate * _mix(rng, hours))
        hour, kind = np.divmod(np.arange(counts.size).repeat(counts.ravel()), KINDS)
        x = traits[kind] + rng.normal(0, 0.92, (len(kind), traits.shape[1]))
        x += _wander(rng, hours // 24 + 1, traits.shape[1], 0.02)[hour // 24]
        x[:, 0] += 0.001 * hour / 24
        channel = (rng.random((len(kind), 1)) > channels[kind]).sum(axis=1)
        merchant = KINDS * (rng.zipf(1.2, len(kind)) % 3000) + kind

        payments = rng.geometric(0.88, len(kind))
        stolen = rng.random(len(kind)) < 1.5 / (24 * rate)
        payments[stolen] = rng.integers(15, 90, stolen.sum())
        x[stolen, :2] += 1.5
        card = np.arange(len(kind)).repeat(payments)
        # A card's payments begin in its hour, and go on for up to 40 minutes.
        time = (hour * HOUR + rng.integers(0, HOUR, len(hour)))[card] + rng.integers(0, HOUR * 2 // 3, len(card))
        order = np.argsort(time, kind="stable")[: (time < hours * HOUR).sum()]
        self.card, self.hour, self.n, self.bias = card[order], time[order] // HOUR, len(order), bias
        self.time = int(START.timestamp() * 1000) + time[order]
        x = x[self.card] + rng.normal(0, 0.15, (self.n, x.shape[1]))
        self.x = dict(zip([*WEIGHTS, "basket"], x.T.copy(), strict=True))
        self.channel, self.merchant = CHANNELS[channel[self.card]], merchant[self.card]
        self.logit, self.truth = np.zeros(self.n), np.zeros(self.n)
        self._luck = rng.random(len(kind))[self.card]
        self.cutoff = np.quantile(self.risk[self.hour < 168], 0.985)

    def between(self, first, end, share=1.0):
        return self.after(first, share) & (self.hour < end)

    def frame(self, **columns):
        own = {"flagged": self.risk + self.logit > self.cutoff, "merchant": np.char.add("m", self.merchant.astype(str))}
        return super().frame(**own | columns)


def _mix(rng, hours):
    """Each kind's events in each hour, as a share of the average rate."""
    clock, day = np.arange(hours)[:, None] % 24, np.arange(hours) // 24
    mix = _SHARES * (1 + 0.8 * np.cos(2 * np.pi * (clock - _BUSIEST_HOUR) / 24))
    mix[(day % 7 >= 5) | np.isin(day, HOLIDAYS)] *= _AT_WEEKENDS
    mix[np.isin(day, PAYDAYS) | np.isin(day - 1, PAYDAYS)] *= _ON_PAYDAYS
    growth = rng.normal(0.0005, 0.001, KINDS) * day[:, None]
    return mix * np.exp(growth + _wander(rng, day[-1] + 1, KINDS, 0.12)[day])


def _wander(rng, days, count, spread):
    levels = rng.normal(0, spread, (days, count))
    for day in range(1, days):
        levels[day] = 0.6 * levels[day - 1] + 0.8 * levels[day]
    return levels
