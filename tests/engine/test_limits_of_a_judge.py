"""What a judge holds while it waits for event time is bounded, and what it refuses is counted."""

from collections import Counter

from streamdrift.config import limits, load
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.messages import Source
from streamdrift.ingest.reasons import Reason
from tests.engine.stages import ONLY, judged, summarised
from tests.kafka.payments import payments

EVENTS = payments(hours=20, models=("cards",), per_hour=100)


def test_open_windows_are_capped_while_a_partition_stays_behind(monkeypatch):
    monkeypatch.setattr(limits, "OPEN_EVENTS", 500)
    settings, both = load(), [ONLY, behind := Source(False, 1)]
    judge = Judge(settings, BootstrapData(), {})
    judged(judge, summarised(settings, EVENTS, 100, sources=both)[0])
    held = judge.events["cards", Reason.NONE]
    assert 500 < held < 700
    assert judge.events == Counter({("cards", Reason.NONE): held, ("cards", Reason.TOO_FAR_AHEAD): len(EVENTS) - held})

    assert judged(judge, summarised(settings, EVENTS[:300], 100, source=behind, sources=both)[0])
    assert judge.events["cards", Reason.NONE] == held + 300


def test_labels_ahead_of_event_time_are_capped(monkeypatch):
    monkeypatch.setattr(limits, "WAITING_LABELS", 500)
    settings, labels = load(None, ["topics.labels=labels"]), Source(True, 0)
    judge = Judge(settings, BootstrapData(), {})
    judged(judge, summarised(settings, EVENTS, 100, source=labels, sources=[ONLY, labels])[0])
    assert judge.labels == Counter({("cards", "dropped"): len(EVENTS) - 500})
