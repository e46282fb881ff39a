"""Streams for reports to be made of."""

import warnings
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from scipy.special import expit

import streamdrift

START, EVENTS = datetime(2026, 3, 2, tzinfo=UTC), 300
DRIFTING = {"window.size": "1d", "reference.windows": 14, "retraining.horizon": "1d"}


def stream(days=30, shift=1.5, turn=1.0):
    """From day 20 `amount` shifts, and the scores with it. From day 24 the labels turn against the scores."""
    rng = np.random.default_rng(0)
    day = np.repeat(np.arange(days), EVENTS)
    amount, age = rng.normal(size=(2, len(day)))
    amount += shift * (day >= 20)
    logit = 1.5 * amount - 1.5
    return pl.DataFrame(
        {
            "ts": [START + timedelta(days=at / EVENTS) for at in range(len(day))],
            "score": expit(logit),
            "label": rng.random(len(day)) < expit(logit * (1 - 2 * turn * (day >= 24))),
            "amount": amount,
            "age": age,
        }
    )


def quietly(events, settings):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return streamdrift.replay(events, settings)
