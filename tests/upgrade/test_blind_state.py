"""State that release 0.1.0 left blind recovers with the upgrade.

The fixture holds the state and the offsets' notes that the release's own engine had after 16 hours of 120 events an
hour, with a fault from the thirteenth hour on. In three, event time is past the clock. In one it is frozen.
"""

import gzip
from pathlib import Path

import msgspec
import numpy as np
import pytest
from scipy.special import expit

from streamdrift.kafka.runtime.state_store import Store
from streamdrift.times import HOUR, MINUTE
from tests.kafka.memory import Simulation
from tests.kafka.payments import START

BLIND = msgspec.msgpack.decode(gzip.decompress(Path(__file__).with_name("blind-format-1.msgpack.gz").read_bytes()))
SETTINGS = "reference.windows=6", "retraining.period=6h", "retraining.history=4", "retraining.horizon=6h"


@pytest.mark.parametrize("fault", BLIND)
def test_every_window_after_the_upgrade_is_judged(fault):
    stored, rng = BLIND[fault], np.random.default_rng(1)
    options = {"partitions": len(stored["notes"]), "start": START + 16 * HOUR, "tick": 10 * MINUTE}
    sim = Simulation(*SETTINGS, "labels.maturity=2h", **options)
    for record in Store(sim.layout.state, 0).records(stored["state"].items()):
        sim.kafka.append(record.topic, 0, record.value, key=record.key)
    sim.kafka.committed["summarise"] = {(sim.topics.scored, n): (0, note) for n, note in enumerate(stored["notes"])}

    def send():
        for time, amount in zip(range(sim.now - sim.tick, sim.now, MINUTE // 2), rng.normal(size=20), strict=True):
            score = expit(amount - 1.5)
            fields = {"label": int(rng.random() < score), "features": {"amount": round(amount, 2)}}
            sim.send([{"ts": time, "model": "cards", "score": score} | fields])

    sim.run(15 * HOUR + 30 * MINUTE, send)
    for hour in range(16, 31):
        window = sim.windows["cards", "default", START + hour * HOUR]
        assert window.events >= 120
        assert window.verdict not in ("reference", "insufficient")
    assert sim.metric("events_late_total") == 0
    assert sim.metric("last_verdict_timestamp_seconds") * 1000 == START + 31 * HOUR
    assert sim.metric("plan_age_seconds") < 6 * 3600
    assert sim.kafka.topics[sim.topics.plans][0].records
