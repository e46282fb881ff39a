"""Whatever happens to a feature, the words for it agree with their own figures and with the raw events."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.traffic import Traffic
from streamdrift.drift.blame.words import percent
from streamdrift.drift.findings import Cause
from streamdrift.incidents import wording
from streamdrift.incidents.verdict import Judgement, Need
from streamdrift.outputs import Breach, Harm, LabelState, MovedFeature, Signal, Verdict, Window
from streamdrift.times import millis
from tests.verdicts.replays import replay

REFERENCE, ONSET, HOURS = 16, 20, 26
SHAPES = {
    "bell": lambda rng, n: rng.normal(-3, 2, n),
    "skewed": lambda rng, n: rng.lognormal(5, 1.2, n).round(2),
    "counts": lambda rng, n: rng.poisson(0.8, n).astype(float),
    "many counts": lambda rng, n: rng.negative_binomial(2, 0.15, n).astype(float),
    "mostly zero": lambda rng, n: rng.lognormal(6, 0.8, n).round() * (rng.random(n) < 0.4),
    "gappy": lambda rng, n: np.where(rng.random(n) < 0.4, np.nan, rng.gamma(2, 1e-3, n)),
    "years": lambda rng, n: rng.normal(1980, 12, n).round(),
}
FAULTS = {
    "moved": lambda x, some: x + np.ceil(np.nanstd(x) * 1000) / 1000,
    "halved": lambda x, some: x / 2,
    "in cents": lambda x, some: x * 100,
    "some in cents": lambda x, some: np.where(some, x * 100, x),
    "some null": lambda x, some: np.where(some, np.nan, x),
    "some stuck": lambda x, some: np.where(some, np.nanquantile(x, 0.7, method="nearest"), x),
    "widened": lambda x, some: np.nanmean(x) + 2 * (x - np.nanmean(x)),
    "capped": lambda x, some: np.minimum(x, np.nanquantile(x, 0.75, method="nearest")),
}
N = r"(-?[\d,]*\d\.?\d*(?:e[-+]\d+)?)"
FRACTIONS = {"half": 1 / 2, "a third of": 1 / 3, "a quarter of": 1 / 4, "a tenth of": 0.1, "a hundredth of": 0.01}


def figure(text):
    return float(text.replace(",", ""))


def check_share(text, truth, events):
    if text == "0%":
        assert truth < 1e-3
    elif text == "100%":
        assert truth > 0.999
    said = 0.0005 if text == "under 0.1%" else figure(text[:-1]) / 100
    assert abs(said - truth) < 0.006 + 4 * np.sqrt(truth * (1 - truth) / events)


def check_medians(medians, apart, sides):
    for median, values in zip(medians, sides, strict=True):
        low, high = np.nanquantile(values[values != 0] if apart else values, [0.42, 0.58])
        assert low - 0.005 * abs(low) <= median <= high + 0.005 * abs(high)


def ratio_of(words):
    if words in FRACTIONS:
        return FRACTIONS[words]
    amount, unit = re.fullmatch(rf"{N}( times|% of|% above|% below)", words).groups()
    part = figure(amount) / 100
    return {" times": 100 * part, "% of": part, "% above": 1 + part, "% below": 1 - part}[unit]


def mask_of(words, values, before):
    """The events of which these words are true."""
    if words == "is null":
        return np.isnan(values)
    if found := re.fullmatch(rf"is (?:stuck at )?{N}(, outside its usual range .*)?", words):
        return np.isclose(values, figure(found[1]), rtol=5e-4, atol=0)
    if found := re.fullmatch(rf"is far outside its usual range of {N} to {N}, around {N},", words):
        low, high, around = map(figure, found.groups())
        far = (values > high + 2 * (high - low)) | (
            values < max(low - 2 * (high - low), low / 4 if low > 0 else -np.inf)
        )
        assert not low <= around <= high
        return far
    if found := re.fullmatch(rf"has one (?:new|rare) value, {N},", words):
        return np.isclose(values, figure(found[1]), rtol=5e-4, atol=0)
    if found := re.fullmatch(rf"has a (?:rare or )?new value(?:, mostly {N},)?", words):
        known, counts = np.unique(before, return_counts=True)
        new = ~np.isin(values, known[counts >= 3]) & ~np.isnan(values)
        if found[1] and values is not before:
            assert np.isclose(values[new], figure(found[1]), rtol=5e-4).mean() > 0.45
        return new
    tests = re.findall(rf"(above|below) {N}", words)
    assert words == "is " + " and ".join(map(" ".join, tests))
    return np.all([values > figure(at) if side == "above" else values < figure(at) for side, at in tests], axis=0)


def check(detail, after, before):
    if found := re.fullmatch(rf"is about (.+) its usual size \(median( apart from zeros)? {N}, normally {N}\)", detail):
        medians = figure(found[3]), figure(found[4])
        assert ratio_of(found[1]) == pytest.approx(medians[0] / medians[1], rel=0.12)
        check_medians(medians, found[2], (after, before))
    elif found := re.fullmatch(rf"shifted (up|down), to a median( apart from zeros)? of {N} \(normally {N}\)", detail):
        medians = figure(found[3]), figure(found[4])
        assert medians[0] > medians[1] if found[1] == "up" else medians[0] < medians[1]
        check_medians(medians, found[2], (after, before))
    else:
        words, share, usual = re.fullmatch(r"(.+) in (.+%) of events \(normally (.+%)\)", detail).groups()
        assert share != usual
        check_share(share, mask_of(words, after, before).mean(), 600)
        check_share(usual, mask_of(words, before, before).mean(), 1500)


@pytest.mark.parametrize("seed", range(4))
def test_figures_agree_with_their_verbs_and_with_the_events(seed):
    traffic = Traffic(seed, HOURS, rate=400)
    rng, columns = traffic.rng, {}
    cases = [(shape, fault) for shape in SHAPES for fault in FAULTS]
    for shape, fault in (cases[at] for at in np.random.default_rng(0).permutation(len(cases))[seed::4]):
        values = SHAPES[shape](rng, traffic.n)
        changed = FAULTS[fault](values, rng.random(traffic.n) < 0.3)
        columns[f"{shape}, {fault}"] = np.where(traffic.hour >= ONSET, changed, values)
    events = traffic.frame(**columns).select("ts", "score", *columns)
    result = replay(events, reference__windows=REFERENCE)
    assert len(result.windows[-1].features) >= len(columns) - 3
    for feature in (feature for window in result.windows[-2:] for feature in window.features):
        values = columns[feature.name]
        check(feature.detail, values[traffic.hour >= ONSET], values[traffic.hour < REFERENCE])


def test_what_never_happened_is_normally_0_percent():
    traffic = Traffic(0, HOURS, rate=100)
    traffic.x["basket"][traffic.after(ONSET)] = np.nan
    result = replay(traffic.frame(), reference__windows=REFERENCE)
    assert result.windows[-1].features[0].detail == "is null in 100% of events (normally 0%)"


@pytest.mark.parametrize(
    "nudged",
    [lambda x: x + 0.0001, lambda x: x.astype(np.float32).astype(float)],
    ids=["by a scaler", "by float32"],
)
def test_a_recurring_value_that_is_nudged_is_the_same_value(nudged):
    traffic = Traffic(0, HOURS, rate=200)
    rng, n = traffic.rng, traffic.n
    columns = {
        "few": rng.choice([0.1, 0.25, 0.5], n),
        "mostly one": np.where(rng.random(n) < 0.6, -0.3, rng.lognormal(2, 1, n)),
    }
    columns = {name: np.where(traffic.hour >= ONSET, nudged(values), values) for name, values in columns.items()}
    assert replay(traffic.frame(**columns), reference__windows=REFERENCE).events == []


def test_a_new_code_beside_a_known_one_is_new():
    traffic = Traffic(0, HOURS, rate=200)
    code = traffic.rng.choice([100, 5411, 9000], traffic.n)
    result = replay(traffic.frame(code=code + (code == 5411) * traffic.after(ONSET)), reference__windows=REFERENCE)
    assert [feature.name for feature in result.windows[-1].features] == ["code"]


@pytest.mark.parametrize(
    ("share", "said"), [(0, "0%"), (1e-4, "0.01%"), (0.0997, "10%"), (0.996, "99.6%"), (0.99999, "99.9%"), (1, "100%")]
)
def test_only_none_and_all_are_0_and_100_percent(share, said):
    assert percent(share) == said


MARCH, APRIL, AN_HOUR = datetime(2026, 3, 2, tzinfo=UTC), datetime(2026, 4, 2, tzinfo=UTC), timedelta(hours=1)
AMOUNT = MovedFeature("amount", "went_null", 1, True, "is null in 9% of events (normally 0%)")
WINDOW = Window("m", "v", APRIL, APRIL + AN_HOUR, 500, Verdict.SUSPECTED)


@pytest.mark.parametrize(
    ("moved", "harm_until", "named"),
    [(APRIL, MARCH + 48 * AN_HOUR, False), (MARCH, MARCH + 48 * AN_HOUR, True), (APRIL, APRIL + AN_HOUR, True)],
)
def test_a_harm_is_paired_only_with_a_feature_that_had_moved_by_then(moved, harm_until, named):
    labels = LabelState(1, None, None, None, Harm("missed", MARCH, harm_until, 90, 30, True))
    window = replace(WINDOW, verdict=Verdict.CONFIRMED, features=[AMOUNT], labels=labels)
    judgement = Judgement(Verdict.CONFIRMED, Need.HARM, millis(MARCH), True, [Cause("broken", "amount", millis(moved))])
    assert ("amount" in wording.drifting(window, judgement, True, [], False)) == named


@pytest.mark.parametrize(
    ("fields", "cause", "said"),
    [
        ({"breaches": [Breach("flag_rate", 0.0080004, 0.008)]}, ("limit", "flag_rate"), "0.80004% of events"),
        ({"signals": {"score_mean": Signal(0.003, 0.02, False, 0.503, 0.5)}}, ("scores", ""), "50.3 (normally 50.0)"),
        ({"signals": {"score_kl": Signal(0.01, 0.02, False)}}, ("scores", ""), "reference's in recent windows"),
    ],
)
def test_figures_that_a_verb_compares_never_read_alike_or_the_wrong_way_round(fields, cause, said):
    judgement = Judgement(Verdict.SUSPECTED, Need.TICKET, millis(APRIL), False, [Cause(*cause, millis(APRIL))])
    assert said in wording.drifting(replace(WINDOW, **fields), judgement, False, [], False)
