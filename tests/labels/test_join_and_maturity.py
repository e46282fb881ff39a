"""The join and the rule of maturity, which performance and retraining share."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdrift.config import load
from streamdrift.labels import maturity
from streamdrift.labels.joining.join import LabelIndex, last_of_each
from streamdrift.times import DAY, HOUR

KEYS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), max_size=12)


@settings(deadline=None, derandomize=True, database=None)
@given(keys=KEYS, version=st.integers(1, 2))
def test_an_event_gets_the_last_label_that_names_its_version_or_none(keys, version):
    ids, versions = np.array(keys, np.uint64).reshape(-1, 2).T
    kept = last_of_each(ids, versions)
    rows, at = LabelIndex(ids[kept], versions[kept]).find(np.arange(5, dtype=np.uint64), version)
    expected = {name: position for position, (name, own) in enumerate(keys) if name and own in (0, version)}
    assert dict(zip(rows.tolist(), kept[at].tolist(), strict=True)) == expected
    assert len(kept) == len({key for key in keys if key[0]}) + sum(not name for name, _ in keys)


def test_a_window_matures_when_complete_or_when_labels_have_come_for_long_enough():
    end, complete = np.array([1, 2, 3, 3]) * DAY, np.array([False, False, False, True])
    found = maturity.is_mature(end, complete, 7 * DAY, load(None, ["labels.maturity=5d"]).labels)
    assert found.tolist() == [True, True, False, True]


@pytest.mark.parametrize(
    ("known", "until"),
    [
        (np.arange(0, 2 * DAY - 3 * HOUR, HOUR), 2 * DAY),
        (np.arange(0, DAY + HOUR + 1, 60_000), DAY + HOUR + 600_000),
        (np.array([5]), DAY),
    ],
    ids=["a quiet evening", "a feed that stopped at one in the morning", "one label"],
)
def test_how_long_a_feed_is_taken_to_have_been_alive(known, until):
    assert maturity.labels_until(known, DAY) == until


def outage(labels):
    labels = np.array(labels)
    return maturity.in_outage(np.ones(len(labels), bool), labels, np.full(len(labels), 1000))


def test_a_long_silence_is_an_outage_and_a_short_one_is_not():
    assert np.flatnonzero(outage([9] * 20 + [0] * 6 + [9] * 20 + [0] + [9] * 20)).tolist() == list(range(20, 26))


@pytest.mark.parametrize("rate", [0.02, 0.3, 3])
def test_sparse_labels_and_a_burst_among_them_show_no_outage(rate):
    labels = np.random.default_rng(0).poisson(rate, 5000)
    labels[100] = 10_000
    assert not outage(labels).any()
