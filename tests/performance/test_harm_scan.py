"""How often the scan errs, and whether it finds harm where it was put, by simulation."""

import numpy as np
import pytest

from streamdrift.labels import bands
from streamdrift.labels.bands import FLAGGED, PASSED
from streamdrift.performance.harm.clearing import rules_out_harm
from streamdrift.performance.harm.findings import HarmScan, HarmState
from streamdrift.performance.harm.scan import stretches
from streamdrift.performance.reference import LabelledReference
from streamdrift.times import HOUR, millis
from tests.performance.outcomes import LOGIT, at_once, drawn

RATE = 0.001


def scan(seed, windows, logit=LOGIT, events=1000, rate=RATE):
    rng = np.random.default_rng(seed)
    reference = drawn(rng, 168, events, first=-168)
    fitted = LabelledReference(reference, at_once(reference), absent_is_unknown=True)
    return HarmScan(drawn(rng, windows, events, logit), fitted, rate)


def changed(windows, during, change):
    logit = np.tile(LOGIT, (windows, 1, 1))
    logit[during] += change
    return logit


def on(flag, change):
    return np.outer(np.arange(2) == flag, np.broadcast_to(change, bands.COUNT))


@pytest.mark.parametrize("events", [30, 300, 3000])
def test_a_month_without_harm_has_no_finding(events):
    assert [seed for seed in range(40) if scan(seed, 720, events=events).advance(HarmState()).harm] == []


@pytest.mark.parametrize(
    ("kind", "change"),
    [("missed", on(PASSED, 0.6)), ("precision", on(FLAGGED, -0.7)), ("auc", on(PASSED, -0.8 * (bands.CENTRES - 0.6)))],
)
def test_harm_is_found_by_its_kind_and_where_it_was(kind, change):
    for seed in range(5):
        harm = scan(seed, 200, changed(200, slice(100, 148), change)).advance(HarmState()).harm
        assert harm.kind == kind
        assert (millis(harm.start) / HOUR, millis(harm.end) / HOUR) == pytest.approx((100, 148), abs=12)


def test_a_change_too_small_to_matter_is_no_finding_however_certain():
    assert scan(0, 200, changed(200, slice(None), 0.1), events=100_000).advance(HarmState()).harm is None


def test_a_finding_ends_once_later_windows_are_clearly_better():
    found, state = scan(1, 100, changed(100, slice(40, 70), on(PASSED, 0.8))), HarmState()
    standing = [bool((state := found.advance(state)).harm) for _ in range(6)]
    assert standing == [True] * 3 + [False] * 3
    assert state.closed_until >= 70 * HOUR


def test_harm_is_ruled_out_only_by_enough_windows_without_it():
    rng = np.random.default_rng(2)
    reference = drawn(rng, 168, first=-168)
    fitted = LabelledReference(reference, at_once(reference), absent_is_unknown=True)
    harmless, harmed = drawn(rng, 48), drawn(rng, 48, logit=changed(48, slice(None), on(PASSED, 0.35)))
    assert rules_out_harm(harmless, fitted, lenient=False)
    assert not rules_out_harm(harmless.take(slice(1)), fitted, lenient=False)
    assert not rules_out_harm(harmed, fitted, lenient=False)


def test_some_stretch_nearly_fits_any_harm():
    first, stop = stretches(10, 500)
    assert (first.min(), stop.max()) == (10, 500)
    for start, end in np.sort(np.random.default_rng(0).integers(10, 500, (200, 2))):
        overlap = np.minimum(stop, end + 3) - np.maximum(first, start)
        assert (overlap / np.sqrt((stop - first) * (end + 3 - start))).max() > 0.8
