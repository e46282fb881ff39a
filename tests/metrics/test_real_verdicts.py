"""The metrics of a real judge, which is restored from its stored state before each look."""

import pytest

from streamdrift.config import load
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.local import Local
from streamdrift.engine.stage_stats import StageStats
from streamdrift.ingest.reading import read_events
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.outputs import DriftEvent
from streamdrift.times import DAY, HOUR, MINUTE, SECOND
from streamdrift.web.metrics.collector import Collector
from tests.kafka.payments import START, encoded, payments
from tests.kafka.rig import total


class Watched:
    def __init__(self, *overrides):
        self._settings = load(None, ["retraining.period=null", *overrides])
        self._local, self._stored, self.events = Local(self._settings, BootstrapData()), {}, []

    def read(self, events):
        payloads = Payloads([encoded(event) for event in events], self._settings.fields)
        self._local.add(read_events(payloads, self._settings))
        self.events += [output for output in self._local.advance() if isinstance(output, DriftEvent)]
        changed = self._stored | self._local.judge.changes()
        self._stored = {key: value for key, value in changed.items() if value is not None}
        restored = StageStats(statuses=Judge(self._settings, BootstrapData(), self._stored).status())
        self._families = list(Collector(self._settings, StageStats(), restored).collect())

    def metric(self, name, **labels):
        return total(self._families, name, **labels)


def test_an_incident_and_the_last_label_outlast_thin_and_empty_windows():
    watched = Watched("reference.windows=24")
    watched.read(payments(hours=32, models=["cards"], drift=lambda hour: hour >= 26))
    last = watched.events[-1]
    said = {"incident": last.incident, "severity": "page", "feature": "amount", "summary": last.summary}
    assert watched.metric("incident_open", **said) == watched.metric("verdict", verdict=last.verdict) == 1
    assert watched.metric("signal", signal="score_kl") > watched.metric("signal_threshold", signal="score_kl")

    for hours in (range(32, 40), [60]):  # a few events in each hour, and then a day of none
        watched.read([{"ts": START + hour * HOUR + MINUTE, "model": "cards", "score": 0.5} for hour in hours] * 20)
        assert watched.metric("verdict", verdict="insufficient") == watched.metric("incident_open", **said) == 1
        assert watched.metric("last_label_timestamp_seconds") == (START + 32 * HOUR) / SECOND


@pytest.mark.parametrize(
    "window",
    [["window.size=1h"], ["window.size=1d"], ["window.size=1d", "window.lateness=1d"], ["window.size=50"]],
    ids=" ".join,
)
def test_the_day_between_nightly_batches_is_a_usual_silence(window):
    watched = Watched("reference.windows=4", *window)
    for night in range(8):
        start = START + night * DAY + 2 * HOUR
        watched.read([{"ts": start + row * SECOND, "score": row / 120} for row in range(120)])
        assert DAY / SECOND < watched.metric("usual_silence_seconds") < 3.1 * DAY / SECOND
    assert watched.metric("reference_progress_ratio") == 1


def test_a_steady_stream_is_allowed_two_windows_of_silence():
    watched = Watched("reference.windows=4")
    watched.read(payments(hours=6, models=["cards"]))
    assert watched.metric("usual_silence_seconds") == (2 * HOUR + 2 * MINUTE) / SECOND
