"""What is kept up to date to save time is always what would be worked out afresh."""

from dataclasses import fields

import numpy as np
import pytest

from streamdrift.config import load
from streamdrift.ingest.columns import UNKNOWN
from streamdrift.ingest.hashing import mix
from streamdrift.labels.bands import Bands
from streamdrift.labels.events import WindowEvents
from streamdrift.labels.joining.index import EventIndex, RowLabels, keys_of
from streamdrift.labels.store import LabelStore
from streamdrift.performance.outcome_table import OutcomeTable
from streamdrift.performance.outcomes import Outcomes
from streamdrift.times import HOUR, NO_TIME, Span
from streamdrift.windows import grid
from streamdrift.windows.labels import Labels
from streamdrift.windows.summary import label_keys
from streamdrift.windows.tally import Tally

EVENTS = 40


def window(rng, hour):
    """Its ids are numbered from `hour * EVENTS`. Entities begin late, and inline labels rest for a while."""
    ids, cells = mix(1 + hour * EVENTS + np.arange(EVENTS)), rng.integers(0, 2 * grid.BINS, EVENTS)
    entity, share = rng.integers(1, 9, EVENTS * (hour > 50)), rng.choice([0.5, 1], EVENTS * (hour > 50))
    index = EventIndex(np.sort(keys_of(ids, cells)), RowLabels.of(np.full(EVENTS, UNKNOWN)), entity=entity, share=share)
    known = (hour + rng.integers(1, 15, 10 * (not 70 < hour < 90))) * HOUR
    inline = Tally.of(label_keys(known, rng.integers(0, 2, len(known)), cells[: len(known)]))
    return WindowEvents(Span(hour * HOUR, (hour + 1) * HOUR), "1", True, np.zeros(1), Tally.of(cells), inline, index)


def bare(rng, numbers):
    none, time = np.zeros(len(numbers), np.uint64), np.full(len(numbers), NO_TIME)
    return Labels(mix(1 + numbers), none, none, rng.integers(0, 2, len(numbers)).astype(np.int8), time, time, none)


@pytest.mark.parametrize("absent", ["unknown", "negative_unless_flagged"])
def test_a_table_that_is_kept_equals_a_new_one(absent):
    rng, settings = np.random.default_rng(0), load(None, ["labels.maturity=12h", f"labels.absent={absent}"]).labels
    store, table, banding, outages = LabelStore(settings, {}), OutcomeTable(settings), {}, 0
    for hour in range(130):
        now = (hour + 1 - 3 * (hour % 17 == 16)) * HOUR  # count windows may end out of order
        banding = banding if hour % 40 else {"1": Bands.by_cutoff(1000 + hour)}
        store.add(window(rng, hour))
        if not 65 < hour < 95:
            store.join(bare(rng, rng.integers(max(0, hour - 3) * EVENTS, (hour + 1) * EVENTS, 5)), now, now)
        if hour > 30:
            store.drop("1", rng.random(len(store.live["1"])) < 0.02)
        kept = table.of(store.live["1"], banding, now, now)
        fresh = OutcomeTable(settings).of(LabelStore(settings, store.parts()).live["1"], banding, now, now)
        for name in {field.name for field in fields(Outcomes)} - {"entities", "entity_counts"}:
            np.testing.assert_array_equal(getattr(kept, name), getattr(fresh, name), name)
            np.testing.assert_array_equal(getattr(kept.by_entity(), name), getattr(fresh.by_entity(), name), name)
        assert table.of(store.live["1"], banding, now, now) is kept
        outages += not kept.counted[:, 0].all()
    assert outages


@pytest.mark.parametrize("room", [10**6, 50 * EVENTS])
def test_a_bare_label_finds_its_window_among_many(monkeypatch, room):
    monkeypatch.setattr("streamdrift.labels.joining.directory._ROWS", room)
    rng, store = np.random.default_rng(1), LabelStore(load(None, []).labels, {})
    for hour in range(150):
        store.add(window(rng, hour))
        own = rng.integers(0, hour + 1, 2) * EVENTS + [0, 1]
        assert store.join(bare(rng, np.r_[own, 10**9]), 0, (hour + 1) * HOUR) == {"1"}
    assert store.counts["unmatched"] == 150
    assert store.counts["joined"] + store.counts["repeated"] == 300
