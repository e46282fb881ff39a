"""However events are batched, ordered or partitioned, their summary is the same, bit for bit."""

import json
from collections import Counter, defaultdict
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from streamdrift.config import load
from streamdrift.engine.messages import Source
from streamdrift.engine.state import codec
from streamdrift.engine.state.formats import decode_message, encode_message
from streamdrift.engine.summarise.summariser import Summariser
from streamdrift.ingest.records.payloads import Payloads
from streamdrift.times import NO_TIME
from streamdrift.windows.sample import BANDS, PER_BAND, POSITIVES, UNIFORM
from streamdrift.windows.summary import Summary
from streamdrift.windows.tally import Tally

SETTINGS = load(None, ["fields.segment=country", "window.lateness=1d"])
START = 1_772_409_600_000


@cache
def events(count, ids):
    """Two windows, with ties in time and score, missing values, and a feature of mixed type."""
    rng = np.random.default_rng(count)
    return [
        json.dumps(
            {
                **({"id": at} if ids else {}),
                "ts": START + int(rng.choice([1, 2, 3, 4, 3_600_001])),
                "score": round(rng.beta(0.5, 3), 2),
                "label": [0, 1, None][rng.integers(3)],
                "country": str(rng.choice(["DE", "FR", "IT"])),
                "features": {"amount": [rng.normal(), None, "n/a"][rng.choice(3, p=[0.9, 0.09, 0.01])]},
            }
        ).encode()
        for at in range(count)
    ]


def summarise(values, partition, cuts, flush_every):
    sources = [Source(False, number) for number in range(partition.max() + 1)]
    parts = defaultdict(list)
    for source in sources:
        summariser = Summariser(SETTINGS, {source: ""}, START)
        batches = np.split(np.arange(len(values)), sorted(cuts))
        for number, rows in enumerate(batches, 1):
            if own := [values[at] for at in rows if partition[at] == source.partition]:
                summariser.read(source, Payloads(own, SETTINGS.fields), np.full(len(own), NO_TIME), START)
            if number % flush_every == 0 or number == len(batches):
                for summary in list(summariser.flush(START, sources, ()))[:-1]:
                    parts[summary.slot] += map(decode_message, encode_message(summary))
    return {slot: Summary.merge(own) for slot, own in parts.items()}


def stored(summaries):
    """A mapping's order is no part of a summary."""
    return {slot: msgspec.msgpack.decode(codec.encode(summary)) for slot, summary in summaries.items()}


@cache
def whole(count, ids):
    return summarise(events(count, ids), np.zeros(count, int), [], 1)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    count=st.sampled_from([40, 6000]),
    ids=st.booleans(),
    partitions=st.integers(1, 4),
    cuts=st.lists(st.floats(0, 1), max_size=6),
    flush_every=st.integers(1, 3),
    seed=st.integers(0, 1000),
)
def test_batching_order_and_partitioning_change_nothing(count, ids, partitions, cuts, flush_every, seed):
    rng = np.random.default_rng(seed)
    values = [events(count, ids)[at] for at in rng.permutation(count)]
    found = summarise(values, rng.integers(partitions, size=count), [int(cut * count) for cut in cuts], flush_every)
    assert stored(found) == stored(whole(count, ids))


def test_the_sample_is_bounded_and_its_weights_restore_the_window():
    summary = max(whole(6000, True).values(), key=lambda each: each.events)
    assert UNIFORM < len(summary.sample) <= UNIFORM + BANDS * PER_BAND + POSITIVES < summary.events
    assert round(summary.weights().sum()) == summary.events == summary.scores.total
    assert len(summary.sample.uniform(10**6)) == UNIFORM


@settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([-(2**62), -1, 0, 7, 2**62]), st.integers(1, 2**55)), max_size=50))
def test_a_tally_adds_up_exactly(entries):
    keys, counts = np.array(entries, np.int64).reshape(-1, 2).T
    sums = {key: sum(count for own, count in entries if own == key) for key in keys.tolist()}
    for tally, expected in ((Tally.of(keys), Counter(keys.tolist())), (Tally.of(keys, counts), sums)):
        assert list(zip(tally.keys.tolist(), tally.counts.tolist(), strict=True)) == sorted(expected.items())


def test_halves_merge_into_the_whole():
    summaries = whole(6000, True)
    assert stored({slot: Summary.merge(each.halves()) for slot, each in summaries.items()}) == stored(summaries)


@pytest.mark.parametrize("ids", [False, True])
def test_a_lean_sample_is_stored_and_merged_as_any_other(ids):
    summaries = whole(6000, ids)

    def lean(summary):
        return replace(summary, sample=summary.sample.lean())

    assert stored({slot: lean(each) for slot, each in summaries.items()}) == stored(summaries)
    merged = {slot: Summary.merge([*map(lean, each.halves())]) for slot, each in summaries.items()}
    assert stored(merged) == stored(summaries)
    for sample in (lean(each).sample for each in summaries.values()):
        assert (sample.entity.strides, sample.label_time is sample.time, sample.segment.strides) == ((0,), True, (8,))
