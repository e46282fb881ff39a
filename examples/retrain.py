"""Retrains a scikit-learn model with a plan's weights, on payments whose fraud looks different at weekends."""

import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from streamdrift import sample_weight

FEATURES = ["amount", "distance"]
SATURDAY = datetime(2026, 3, 7, tzinfo=UTC)

rng = np.random.default_rng(0)
ts = pl.datetime_range(SATURDAY - timedelta(weeks=7), SATURDAY + timedelta(days=1), "3m", closed="left", eager=True)
amount, distance = rng.normal(size=(2, len(ts)))
fraud = rng.random(len(ts)) < expit(2.5 * np.where(ts.dt.weekday() >= 6, distance, amount) - 4)
payments = pl.DataFrame({"ts": ts, "label": fraud, "amount": amount, "distance": distance})
past, saturday = payments.filter(ts < SATURDAY), payments.filter(ts >= SATURDAY)

# In production, the plan is the model's latest record on the plans topic.
with tempfile.TemporaryDirectory() as folder:
    past.write_parquet(file := Path(folder, "history.parquet"))
    command = [Path(sys.executable).with_name("streamdrift"), "plan", file, "--set", "retraining.horizon=1d"]
    plan = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout

weights = sample_weight(plan, past["ts"], labels=past["label"])
planned = LogisticRegression().fit(past[FEATURES], past["label"], sample_weight=weights)

uniform = LogisticRegression().fit(past[FEATURES], past["label"], sample_weight=weights > 0)
for name, model in ("uniform", uniform), ("planned", planned):
    print(f"{name}: log loss {log_loss(saturday['label'], model.predict_proba(saturday[FEATURES])):.3f}")
