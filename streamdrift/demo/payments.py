"""Card payments, scored by a fraud model that is never retrained."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from scipy.special import expit, logit

from streamdrift.times import DAY, HOUR, millis

START = datetime(2026, 3, 2, tzinfo=UTC)  # a Monday
SLOW_CHECKOUT = START + timedelta(days=15, hours=9), START + timedelta(days=17, hours=15)
PAYDAY = START + timedelta(days=25)
EVASION = START + timedelta(days=29, hours=10)
END = START + timedelta(days=36)
REPORTED = timedelta(days=2), timedelta(days=4)  # the soonest and the latest that a fraud is reported

_HOURLY = 400  # payments in an average hour
_CUTOFF = 0.2
_LEARNED = 0.75  # the share of fraudsters who learn to evade
_PARTS = 7  # that an evasive payment is split into
_MERCHANTS = np.array(["groceries", "restaurants", "fuel", "games", "clothing", "travel"])
_ERRANDS = [0.44, 0.27, 0.18, 0.09, 0.01, 0.01]  # where each kind of customer pays
_SHOPPING = [0.05, 0.15, 0.02, 0.03, 0.45, 0.30]

# Log odds of fraud, for a standard deviation more of each trait. The model learned a blend of the two kinds of day.
_AMOUNT, _DISTANCE, _DEVICE_AGE, _RECENT, _CHECKOUT = range(5)
_WEEKDAY = np.array([1.3, 0.0, -1.4, 0.6, 0.0])
_WEEKEND = np.array([1.3, 1.4, 0.0, 0.6, 0.0])
_MODEL = np.array([1.2, 0.4, -0.9, 0.55, 0.0])
_BASE = -5.4


def payments(seed: int = 0) -> pl.DataFrame:
    """Scored payments in time order. Only a fraud gets a label, and only once it has been reported."""
    rng = np.random.default_rng(seed)
    time = _arrivals(rng)
    traits = rng.normal(size=(len(time), len(_MODEL)))
    shopping = rng.random(len(time)) < 0.3 + 0.25 * np.where(_payday(time), 0.3 + 0.7 * _daytime(time), _daytime(time))
    traits[:, _AMOUNT] = 0.95 * traits[:, _AMOUNT] + 0.7 * (shopping - 0.3)
    traits[:, _CHECKOUT] = 0.95 * traits[:, _CHECKOUT] + 0.7 * (shopping - 0.3)
    merchant = np.where(shopping, *(rng.choice(_MERCHANTS, len(time), p=each) for each in (_SHOPPING, _ERRANDS)))
    traits[:, _DISTANCE] += 0.25 * _weekend(time)
    traits[:, _CHECKOUT] += (time >= millis(SLOW_CHECKOUT[0])) & (time < millis(SLOW_CHECKOUT[1]))
    fraud = rng.random(len(time)) < expit(_BASE + np.where(_weekend(time), traits @ _WEEKEND, traits @ _WEEKDAY))

    at_risk = fraud & (time >= millis(EVASION)) & (_score(traits) >= _CUTOFF / 4)
    evasive = at_risk & (rng.random(len(time)) < _LEARNED)
    rows = np.arange(len(time)).repeat(np.where(evasive, _PARTS, 1))
    time, traits, fraud, evasive = time[rows], traits[rows], fraud[rows], evasive[rows]
    time[evasive] += rng.integers(0, HOUR, evasive.sum())
    aim = logit(_CUTOFF) - rng.uniform(0.1, 0.9, evasive.sum())
    traits[evasive, _AMOUNT] -= np.maximum(0.5, (logit(_score(traits[evasive])) - aim) / _MODEL[_AMOUNT])

    score = _score(traits).round(5)
    soonest, latest = (wait // timedelta(milliseconds=1) for wait in REPORTED)
    reported = time + rng.integers(soonest, latest, len(time))
    known, moment = pl.Series(fraud & (reported < millis(END))), pl.Datetime("ms", "UTC")
    frame = pl.DataFrame(
        {
            "ts": pl.Series(time).cast(moment),
            "score": score,
            "flagged": score >= _CUTOFF,
            "amount": (32 * np.exp(0.9 * traits[:, _AMOUNT])).round(2),
            "km_from_home": (7 * np.exp(1.1 * traits[:, _DISTANCE])).round(1),
            "device_age_days": (240 * np.exp(0.7 * traits[:, _DEVICE_AGE])).round().astype(int),
            "spent_last_24h": (45 * np.exp(0.8 * traits[:, _RECENT])).round(2),
            "checkout_seconds": (18 * np.exp(0.4 * traits[:, _CHECKOUT])).round(1),
            "merchant_type": merchant[rows],
        }
    ).with_columns(label=pl.when(known).then(1), label_ts=pl.when(known).then(pl.Series(reported).cast(moment)))
    return (
        frame.filter(pl.col("ts") < END)
        .sort("ts", maintain_order=True)
        .select(pl.format("pay-{}", pl.row_index()).alias("id"), pl.lit("card-fraud").alias("model"), pl.all())
    )


def _arrivals(rng: np.random.Generator) -> np.ndarray:
    hours = np.arange(millis(START), millis(END), HOUR)
    counts = rng.poisson(_HOURLY * (1 + 0.6 * _daytime(hours)) * (1 + 0.2 * _weekend(hours) + 0.5 * _payday(hours)))
    return np.asarray(hours.repeat(counts) + rng.integers(0, HOUR, np.sum(counts)))


def _daytime(time: np.ndarray) -> np.ndarray:
    """1 at three in the afternoon, and -1 at three at night."""
    return np.asarray(np.cos(2 * np.pi * (time - 15 * HOUR) / DAY))


def _payday(time: np.ndarray) -> np.ndarray:
    return np.asarray(time // DAY == millis(PAYDAY) // DAY)


def _weekend(time: np.ndarray) -> np.ndarray:
    return np.asarray((time - millis(START)) // DAY % 7 >= 5)


def _score(traits: np.ndarray) -> np.ndarray:
    return np.asarray(expit(_BASE + 0.3 + traits @ _MODEL))
