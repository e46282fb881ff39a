"""Restless card payments in small windows, as a fraud team would export them for a backtest."""

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks.restless import Restless

REFERENCE = 168  # windows, by default
_PAYMENTS_A_CARD = 1.17  # on average, for each that `Restless` counts in its rate
_COUNTRIES = np.array(["GB", "IE", "FR", "DE", "ES", "IT", "NL", "US"])


def payments(hours: int, rate: int, seed: int = 0) -> tuple[pl.DataFrame, np.ndarray]:
    """About `rate` events an hour, and which are fraud.

    Each has an id, a flag, seven numbers that are rounded as real ones are, and four texts. One of those, the
    merchant, has thousands of values.
    """
    traffic = Restless(seed, hours, rate / _PAYMENTS_A_CARD)
    x, rng, cards = traffic.x, traffic.rng, traffic.card.max() + 1
    frame = traffic.frame(
        velocity=np.exp(0.8 + 0.6 * x["velocity"]).round(),
        tenure=np.exp(6.5 + 0.9 * x["tenure"]).round(),
        distance=np.exp(2.5 + 1.2 * x["distance"]).round(1),
        basket=np.exp(2.7 + 0.5 * x["basket"]).round(1),
        device_age=rng.lognormal(5, 1.1, cards).round()[traffic.card],
        merchant_risk=expit(rng.normal(-3, 0.8, traffic.merchant.max() + 1)).round(3)[traffic.merchant],
        country=_COUNTRIES[(rng.geometric(0.55, cards) - 1) % len(_COUNTRIES)][traffic.card],
        category=np.char.add("c", (traffic.merchant % 16).astype(str)),
    )
    return frame, traffic.positive


def of_models(models: int, hours: int, rate: int) -> pl.DataFrame:
    """Each model has payments of its own, at that rate."""
    frames = [payments(hours, rate, seed)[0].with_columns(model=pl.lit(f"fraud-{seed}")) for seed in range(models)]
    return pl.concat(frames).sort("ts").with_columns(id=pl.int_range(pl.len()))
