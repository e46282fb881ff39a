"""What an monitor keeps, and what a restart with other settings does to it."""

from functools import cache

import numpy as np
from msgspec.structs import replace

from benchmarks import verdicts as faults
from benchmarks.restless import Restless
from benchmarks.traffic import HOUR, Traffic
from streamdrift.config import load
from streamdrift.drift.monitor import DriftState
from streamdrift.drift.sequential.alarms import Alarm
from streamdrift.drift.sequential.tracker import TrackerState
from streamdrift.engine.bootstrap import BootstrapData
from streamdrift.engine.judge.model.monitor import ModelMonitor
from streamdrift.engine.local import Local
from streamdrift.engine.messages import Source
from streamdrift.engine.summarise.summariser import Summariser
from streamdrift.files.inputs import Input
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.outputs import DriftEvent, Window
from streamdrift.times import Span
from streamdrift.windows.labels import NO_LABELS
from tests.engine.stages import restored
from tests.verdicts.replays import LETTERS

ONLY = Source(False, 0)
BASE = ["reference.windows=12", "retraining.period=null"]
WEEK = "reference.windows=168"


def summaries(events, *options):
    settings, values = load(None, [*BASE, *options]), events.write_ndjson().encode().splitlines()
    summariser, stamps = Summariser(settings, {ONLY: ""}, 0), events["ts"].dt.epoch("ms").to_numpy()
    summariser.read(ONLY, Payloads(values, settings.fields), stamps, 0)
    return list(summariser.flush(0, [ONLY], ()))[:-1]


@cache
def shifted():
    traffic = Traffic(0, 50)
    traffic.x["amount"] += 0.5 * traffic.after(16)
    return summaries(traffic.frame())


def assess(windows, stored, *options):
    """The verdicts as letters, the drift events, and the state afterwards."""
    settings = load(None, [*BASE, *options])
    monitor = ModelMonitor("default", settings, False, stored)
    spans = [Span(summary.slot.window, summary.slot.window + HOUR) for summary in windows]
    found = [
        x for span, each in zip(spans, windows, strict=True) for x in monitor.close(span, [each], NO_LABELS, False)
    ]
    return (
        "".join(LETTERS[each.verdict] for each in found if isinstance(each, Window)),
        [each for each in found if isinstance(each, DriftEvent)],
        {owner: restored(owner, parts) for owner, parts in monitor.parts().items()},
    )


def test_a_changed_threshold_keeps_the_reference_and_takes_effect():
    *_, stored = assess(shifted()[:14], {})
    assert assess(shifted()[14:20], stored)[0] == "----SS"
    assert assess(shifted()[14:20], stored, "alerts.min_effect=1.5")[0] == "------"


def test_a_new_normal_is_accepted_once_and_resolves_the_incident():
    _, (opened, *_), stored = assess(shifted()[:22], {})
    since = "reference.since=2026-03-03T00:00:00Z"
    verdicts, events, stored = assess(shifted()[22:40], stored, since)
    assert verdicts == "SS" + "." * 12 + "----"
    assert [(event.type, event.incident) for event in events][-1] == ("resolved", opened.incident)
    assert assess(shifted()[40:], stored, since)[0] == assess(shifted()[40:], stored)[0] == "-" * 10


def test_retired_versions_are_forgotten():
    traffic = Traffic(1, 240, rate=60)
    events = traffic.labelled(model_version=np.char.add("v", (traffic.hour // 12).astype(str)))
    *_, stored = assess(summaries(events.select("ts", "score", "label", "model_version")), {}, "labels.maturity=1h")
    assert "state/v0" in stored["versions"]  # its labels are the standard
    left = [name for parts in stored.values() for name in parts if name.endswith(("/v1", "/v2", "/v3", "/v4"))]
    assert {name.split("/")[1] for name in left} == {"2026-03"}  # only the evidence of the month that is running


def test_the_evidence_of_a_month_is_forgotten_once_it_is_over():
    traffic = Traffic(1, 24 * 42, rate=3)
    events = traffic.labelled(model_version=np.char.add("v", (traffic.hour // 24 // 7).astype(str)))
    options = "window.size=1d", "reference.windows=7", "labels.maturity=1h"
    settings = load(None, [*options, "retraining.period=null"])
    engine = Local(settings, BootstrapData())
    for decoded in Input(events, settings).events():
        engine.add(decoded.batch)
    list(engine.finish())
    assert not [key for key, value in engine.judge.changes().items() if value and key.endswith(('/v1"]', '/v2"]'))]


def test_a_restart_in_any_window_changes_nothing():
    windows, whole = shifted()[:34], assess(shifted()[:34], {})
    said, events, stored = assess(windows[:13], {})
    for window in windows[13:]:
        letter, more, stored = assess([window], stored)
        said, events = said + letter, events + more
    assert (said, events) == whole[:2]


def test_a_history_that_begins_long_after_its_reference_allows_for_normal_change_and_then_settles():
    """As after an upgrade from format 1, or a change of the cutoff."""
    traffic = Traffic(2, 44 * 24, rate=400)
    traffic.logit += 0.4 * traffic.after(100) + 0.4 * traffic.after(43 * 24)  # a quarter of an SD each time
    windows = summaries(traffic.frame().select("ts", "score").filter((traffic.hour < 72) | (traffic.hour >= 35 * 24)))
    longer = "reference.windows=72"
    *_, stored = assess(windows[:72], {}, longer)
    said, *_ = assess(windows[72:], stored, longer)
    assert said.startswith("?" + "-" * 8 * 24)
    assert said.endswith("S" * 18)


def as_migrated(stored):
    """Format 1 has no history, and does not say how large a change is in alarm."""
    state = stored["versions"]["state/default"]
    alarms = {key: Alarm(alarm.since, 0, 0) for key, alarm in state.drift.tracker.alarms.items()}
    state = replace(state, drift=DriftState(tracker=TrackerState(alarms)))
    return stored | {"versions": stored["versions"] | {"state/default": state}}


def test_an_attack_stays_in_alarm_after_an_upgrade_or_a_change_of_settings():
    traffic = Restless(3, 48 * 24, rate=150)
    faults.evasion(traffic, 37 * 24, 45 * 24)
    windows = summaries(traffic.frame())
    *_, stored = assess(windows[: 40 * 24], {}, WEEK)
    for state, options in ((as_migrated(stored), []), (stored, ["alerts.margin=0.4"]), (stored, ["cutoff=0.2"])):
        said, events, _ = assess(windows[40 * 24 :], state, WEEK, *options)
        assert said.startswith("S" * 5 * 24)
        assert [each.type for each in events if each.type != "updated"] == ["resolved"]


def test_an_alarm_for_no_more_than_normal_change_ends_three_days_after_an_upgrade():
    traffic = Traffic(2, 43 * 24, rate=400)
    traffic.logit += 0.3 * traffic.after(30 * 24)  # a fifth of an SD
    windows = summaries(traffic.frame().select("ts", "score"))
    before, _, stored = assess(windows[: 35 * 24], {}, WEEK)
    said, *_ = assess(windows[35 * 24 :], as_migrated(stored), WEEK)
    assert before[-1] + said == "S" * 73 + "-" * 120
