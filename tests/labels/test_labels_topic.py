"""Labels that come apart from their events: full or bare, late or early, twice, corrected, or for nothing."""

from collections import Counter
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks.traffic import HOUR, Traffic
from streamdrift.config import load
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.judge import Judge
from streamdrift.engine.messages import Source
from streamdrift.engine.summarise.summariser import Summariser
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.outputs import DriftEvent, Notice, Window
from tests.verdicts.replays import LETTERS

SOURCES = [Source(False, 0), Source(True, 0)]
BARE, FULL = ["id", "label", "label_ts"], ["id", "label", "label_ts", "ts", "score"]


class Run:
    """Both topics, read an hour at a time. With `restarts`, the judge is rebuilt from its state each hour."""

    def __init__(self, events, labels, *options, inline=False, restarts=False):
        columns = ["id", "ts", "score", "model_version", "card", "amount", "flagged", *(["label"] if inline else [])]
        events = events.select(name for name in columns if name in events.columns)
        options = "fields.features=[]", *options
        settings = load(None, ["topics.labels=labels", "retraining.period=null", "reference.windows=12", *options])
        summariser, judge = Summariser(settings, dict.fromkeys(SOURCES, ""), 0), Judge(settings, BootstrapData(), {})
        topics = [
            frame.sort(time, maintain_order=True).with_columns(at=pl.col(time).dt.epoch("ms"))
            for frame, time in ((events, "ts"), (labels, "label_ts"))
        ]
        self.stored, self.counts, outputs = {}, Counter(), []
        for now in range(topics[0]["at"].min() // HOUR * HOUR + HOUR, topics[0]["at"].max() + HOUR, HOUR):
            for source, topic in zip(SOURCES, topics, strict=True):
                if len(due := topic.filter(pl.col("at").is_between(now - HOUR, now, "left"))):
                    values = due.drop("at").write_ndjson().encode().splitlines()
                    summariser.read(source, Payloads(values, settings.fields), due["at"].to_numpy(), now - HOUR // 2)
            for message in summariser.flush(now, SOURCES, SOURCES[1:]):
                judge.receive(message)
            outputs += [output for step in judge.advance() for output in step]
            self.counts.update({outcome: count for (_, outcome), count in judge.labels.items()})
            judge.labels.clear()
            self.stored = {key: value for key, value in (self.stored | judge.changes()).items() if value is not None}
            judge = Judge(settings, BootstrapData(), self.stored) if restarts else judge
        self.windows = [output for output in outputs if isinstance(output, Window)]
        self.events = [output for output in outputs if isinstance(output, DriftEvent)]
        self.notices = [output.text for output in outputs if isinstance(output, Notice)]
        self.letters = "".join(LETTERS[window.verdict] for window in self.windows)


def harmed(rate=600):
    traffic = Traffic(0, 40, rate=rate, bias=-2)
    traffic.truth += 1.2 * traffic.after(24)
    return traffic.labelled(delay=5)


def later(labels, hours):
    return labels.with_columns(pl.col("label_ts") + timedelta(hours=hours))


@pytest.mark.parametrize("rate", [600, 6000], ids=["all sampled", "mostly not sampled"])
@pytest.mark.parametrize("form", [BARE, FULL], ids=["bare", "full"])
def test_late_labels_confirm_harm_when_they_come(form, rate):
    events = harmed(rate)
    run = Run(events, events.select(form))
    assert run.letters[12:29] == "-" * 17
    assert set(run.letters[31:]) == {"C"}
    assert run.counts["unmatched"] == 0
    assert run.counts["joined"] == (events["label_ts"] < run.windows[-1].end).sum()


def test_bare_labels_through_restarts_give_what_full_ones_give():
    events = harmed(3000).with_columns(card=pl.col("id") // 2)
    options = "fields.entity=card", "fields.amount=amount"
    bare, full = Run(events, events.select(BARE), *options, restarts=True), Run(events, events.select(FULL), *options)
    assert (bare.windows, bare.events) == (full.windows, full.events)
    assert "in money it missed" in bare.events[0].summary


def test_full_labels_of_events_without_ids_are_counted():
    events = harmed().drop("id")
    assert set(Run(events, events.select(FULL[1:])).letters[31:]) == {"C"}


@pytest.mark.parametrize("form", [BARE, FULL], ids=["bare", "full"])
def test_past_the_budget_a_fair_share_is_kept_and_told(form):
    events = harmed(4000)
    options = "labels.absent=negative", "labels.maturity=8h"
    whole, run = (
        Run(events, events.filter(label=1).select(form), *options, f"labels.budget={budget}", restarts=True)
        for budget in (10**6, 12_000)
    )
    assert (run.letters[12:29], set(run.letters[32:])) == ("-" * 17, {"C"})
    assert any("labels.budget" in text for text in run.notices)
    found, expected = run.windows[-1].labels, whole.windows[-1].labels
    assert found.joinable == pytest.approx(1 / 3, abs=0.06)
    assert found.realised.performance.auc == pytest.approx(expected.realised.performance.auc, abs=0.03)
    assert sum(len(value) for key, value in run.stored.items() if "events/" in key) < 0.9 * sum(
        len(value) for key, value in whole.stored.items() if "events/" in key
    )


@pytest.mark.parametrize(("form", "rate"), [(BARE, 600), (FULL, 6000)], ids=["bare", "full"])
def test_chargebacks_that_are_sent_twice_count_once(form, rate):
    events = Traffic(1, 40, rate=rate, bias=-3).labelled(delay=2)
    labels = events.filter(label=1).select(form)
    again = later(labels.tail(len(labels) // 3), 1)
    run = Run(events, labels.vstack(again), "labels.absent=negative", "labels.maturity=4h")
    assert run.events == []
    assert run.counts["repeated"] == (again["label_ts"] < run.windows[-1].end).sum() > 0


@pytest.mark.parametrize("form", [BARE, FULL], ids=["bare", "full"])
def test_the_last_label_wins(form):
    events = Traffic(2, 44, rate=600, bias=-2).labelled(delay=2)
    wrong = pl.col("ts").dt.epoch("ms").sub(pl.col("ts").dt.epoch("ms").min()).is_between(20 * HOUR, 24 * HOUR)
    mistaken = events.with_columns(label=pl.when(wrong).then(1.0).otherwise("label"))
    run = Run(events, mistaken.select(form).vstack(later(events.filter(wrong).select(form), 8)))
    assert [event.type for event in run.events] == ["opened", "resolved"]
    assert run.windows[-1].labels.harm is None


def test_a_label_may_come_before_its_event():
    events = harmed()
    run = Run(events, later(events.select(BARE), -7).filter(pl.col("label_ts") >= events["ts"].min()))
    assert set(run.letters[26:]) == {"C"}


def test_labels_for_unknown_ids_are_counted_and_change_nothing():
    events = Traffic(3, 30, bias=-2).labelled(delay=2)
    strays = events.select(BARE).head(1000).with_columns(pl.col("id") + 10**9, label=1.0)
    run = Run(events, events.select(BARE).vstack(strays))
    assert (run.counts["unmatched"], run.events) == (1000, [])


def test_what_is_kept_stops_growing(monkeypatch):
    monkeypatch.setattr("streamdrift.performance.monitor.KEPT", 12)
    events = Traffic(4, 120, rate=200).labelled(delay=2)
    sizes = [
        sum(map(len, Run(part, part.select(FULL), "labels.maturity=6h").stored.values()))
        for part in (events.head(len(events) // 2), events)
    ]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.1)


def test_windows_too_short_to_wait_one_by_one_are_kept_several_as_one():
    events = harmed()
    run = Run(events, events.select(FULL), "window.size=10m", "reference.windows=72")
    assert sum("events/" in key for key in run.stored) == pytest.approx(len(run.windows) / 3, abs=2)
    assert np.unique(list(run.letters[72 : 6 * 29])).tolist() == ["-"]
    assert set(run.letters[6 * 31 :]) == {"C"}


@pytest.mark.parametrize("form", [[*FULL, "model_version"], BARE], ids=["a full label each", "one bare label"])
def test_two_versions_that_score_one_event_both_get_its_label(form):
    events = harmed()
    both = pl.concat(events.with_columns(model_version=pl.lit(name)) for name in ("champion", "shadow"))
    run = Run(both, both.select(form).unique(maintain_order=True))
    champion, shadow = run.windows[-2:]
    assert (champion.verdict, shadow.verdict) == ("confirmed", "confirmed")
    assert champion.labels.coverage == shadow.labels.coverage > 0.8
    assert run.counts["repeated"] == 0
    assert run.counts["joined"] == 2 * (events["label_ts"] < shadow.end).sum()


def test_a_restart_keeps_count_windows_that_start_at_the_same_instant():
    events = harmed().with_columns(pl.col("ts").dt.truncate("4h"))
    options = events, events.select(BARE).head(0), "window.size=300"
    steady, restarted = (Run(*options, inline=True, restarts=restarts) for restarts in (False, True))
    assert "C" in steady.letters
    assert restarted.windows == steady.windows
    assert sum("events/" in key for key in restarted.stored) == len(restarted.windows)


@pytest.mark.parametrize("form", [BARE, FULL], ids=["bare", "full"])
def test_chargebacks_of_one_card_confirm_nothing(form):
    events = Traffic(5, 30, rate=300, bias=-3.5).labelled(delay=2).with_columns(card=pl.col("id"))
    stolen = pl.col("id").is_between(300 * 18, 300 * 26) & (pl.col("id") % 4 == 0)
    events = events.with_columns(
        label=pl.when(stolen).then(1.0).otherwise("label"), card=(~stolen) * pl.col("card") - 1
    )
    options = "labels.absent=negative", "labels.maturity=4h", "fields.exclude=[card]"
    chargebacks = events.filter(label=1).select(form)
    assert "C" in Run(events, chargebacks, *options).letters
    assert "C" not in Run(events, chargebacks, *options, "fields.entity=card", restarts=True).letters
    short = "window.size=10m", "reference.windows=72", "labels.maturity=30d"  # so three are kept as one
    assert "C" in Run(events, chargebacks, *options, *short).letters
    assert "C" not in Run(events, chargebacks, *options, *short, "fields.entity=card").letters
