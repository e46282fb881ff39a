"""The index of waiting events, against a dictionary."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from msgspec.structs import replace

from streamdrift.engine.judge.open_ids import OpenIds
from streamdrift.engine.state import codec
from streamdrift.ingest.columns import NO, UNKNOWN, YES
from streamdrift.ingest.hashing import mix
from streamdrift.labels.bands import Bands
from streamdrift.labels.events import JoinedLabels, WindowEvents
from streamdrift.labels.joining.index import EventIndex
from streamdrift.labels.window import LabelledWindow
from streamdrift.times import HOUR, Span
from streamdrift.windows import grid
from streamdrift.windows.ids import PAIRED, EventIds, IdSample, amount_codes, amounts_of
from streamdrift.windows.summary import Slot
from streamdrift.windows.tally import NO_COUNTS, Tally

BANDS = Bands.by_cutoff(1100)


def events(rng, count, ids=10**9, entities=10**9):
    """Few `ids` make copies, and other scorings of one id."""
    return EventIds(
        id=mix(rng.integers(1, ids, count)),
        time=rng.integers(0, 2, count).astype(np.uint16),
        cell=(UNKNOWN * grid.BINS + rng.normal(950, 80, count)).astype(np.int16),
        amount=amount_codes(rng.lognormal(8, 2, count)),
        entity=rng.integers(1, entities, count).astype(np.uint32),
        label=np.full(count, UNKNOWN, np.int8),
        label_delay=np.zeros(count, np.uint32),
    )


def window_of(ids):
    money = Tally.of(ids.cell, amounts_of(ids.amount).round().astype(np.int64))
    kept = WindowEvents(Span(0, HOUR), "1", True, np.zeros(1), Tally.of(ids.cell), NO_COUNTS, EventIndex.of(ids))
    return LabelledWindow(replace(kept, money=money), JoinedLabels())


def give(window, ids, label):
    rows, at = window.events.index.find(ids)
    return window.with_labels(window.joined.with_indexed(window.events.index, rows, label[at], 0, Counter()))


@pytest.mark.parametrize("seed", range(5))
def test_each_event_counts_once_with_its_last_label(seed):
    rng = np.random.default_rng(seed)
    given = events(rng, 3000, ids=2500)
    window, last = window_of(given), {}
    for _ in range(3):
        ids = np.unique(mix(rng.integers(1, 4000, 900)))
        window = give(window, ids, labels := rng.integers(NO, YES + 1, len(ids)).astype(np.int8))
        last |= dict(zip(ids.tolist(), labels.tolist(), strict=True))
    distinct = set(zip(given.id.tolist(), given.time.tolist(), strict=True))
    expected, counts = Counter(last.get(name) for name, _ in distinct), window.counted(BANDS, 0).counts
    found = counts.events.sum(), counts.negatives.sum(), counts.positives.sum()
    assert found == pytest.approx((len(distinct), expected[NO], expected[YES]))


def test_a_summed_index_gives_the_same_counts_and_money():
    rng = np.random.default_rng(0)
    given = events(rng, 60_000, ids=10**6, entities=40_000)
    window, ids = window_of(given), np.unique(given.id)[::2]
    window = give(window, ids, (rng.random(len(ids)) < 0.02).astype(np.int8))
    before, summed = window.counted(BANDS, 0), window.summed()
    after = summed.counted(BANDS, 0)
    assert len(summed.events.index) < len(given) / 10
    np.testing.assert_allclose(after.counts, before.counts, atol=1e-6)
    np.testing.assert_allclose(after.entities.counts, before.entities.counts, rtol=1e-3, atol=1e-3)
    assert after.money.missed == pytest.approx(before.money.missed, rel=1e-3)
    assert after.positive_ids.tolist() == before.positive_ids.tolist()


def test_a_waiting_event_takes_under_16_bytes_with_its_amount_entity_and_label():
    given = events(rng := np.random.default_rng(1), 70_000)
    window = window_of(given)
    window = give(window, np.unique(given.id), rng.integers(NO, YES + 1, len(given)).astype(np.int8))
    assert len(codec.encode([window.events, window.joined])) < 16 * len(given)


@pytest.mark.parametrize("budget", [700, 10**6])
def test_the_index_is_the_same_however_its_events_came(budget):
    rng, slot = np.random.default_rng(2), Slot("m", 0, 0, "a/b")
    given, indexes = events(rng, 2000, ids=1500, entities=300), set()
    for pieces in (1, 7, 150):
        shuffled, held = given.take(rng.permutation(len(given))), OpenIds(budget, {})
        for first, stop in pairwise(np.linspace(0, len(given), pieces + 1).astype(int)):
            held.add(slot, shuffled.take(slice(first, stop)))
            held = OpenIds(budget, held.parts())
        assert len(held.parts()) <= 8
        indexes.add(codec.encode(index := EventIndex.of(held.pop(slot))))
    assert len(indexes) == 1
    assert min(budget, len(given)) - 8 < len(index) <= budget


def test_a_sample_by_id_is_the_same_however_its_events_came():
    given, none = events(np.random.default_rng(3), 30_000, ids=9000), np.empty(0, np.int64)
    whole = IdSample.of(given.id, given.cell, none)
    parts = [IdSample.of(given.id[at::9], given.cell[at::9], none) for at in range(9)]
    assert codec.encode(IdSample.join(parts)) == codec.encode(whole)
    assert whole.id.tolist() == np.unique(given.id)[:PAIRED].tolist()


def test_an_amount_is_kept_to_a_tenth_of_a_percent():
    amounts = np.geomspace(100, 1e14, 1000)
    np.testing.assert_allclose(amounts_of(amount_codes(amounts)), amounts, rtol=1e-3)
