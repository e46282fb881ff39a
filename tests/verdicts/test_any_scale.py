"""The same faults on every scale of scores, and what is said of them."""

import re

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

from benchmarks.traffic import Traffic
from streamdrift.config import load
from streamdrift.engine.state.windowing import check_windowing, windowing
from streamdrift.errors import UserError
from tests.verdicts.replays import ONSET, letters, replay

SCALES = {
    (0, 1): lambda score: score,
    (0, 999): lambda score: np.rint(999 * score),
    (850, 300): lambda score: np.rint(850 - 550 * score),
    "any": logit,
}


def on_scale(events, scale):
    return events.with_columns(score=pl.Series(SCALES[scale](events["score"].to_numpy())))


@pytest.mark.parametrize("fault", ["shift", "evasion", "ring"])
def test_a_fault_is_found_within_one_window_on_every_scale(fault):
    traffic = Traffic(7, ONSET + 10, rate=600, bias=-3)
    if fault == "shift":
        traffic.logit += 0.6 * traffic.after(ONSET)
    elif fault == "evasion":
        traffic.logit -= 2 * (traffic.after(ONSET, 0.8) & (traffic.risk > -1))
    else:
        traffic.logit += np.where(traffic.after(ONSET, 0.04), 3 - traffic.risk, 0)
    events = traffic.frame().select("ts", "score", flagged=pl.col("score") > 0.3)
    found = [letters(replay(on_scale(events, scale), values__score_range=scale)).index("S") for scale in SCALES]
    assert ONSET <= min(found) <= max(found) <= min(found) + 1


def test_a_sentence_about_a_reversed_scale_is_true_in_its_units():
    traffic = Traffic(8, ONSET + 6, bias=-2)
    traffic.logit += 0.8 * traffic.after(ONSET)
    events = on_scale(traffic.frame(flagged=traffic.risk > 1).select("ts", "score", "flagged"), (850, 300))
    summary = replay(events, values__score_range=[850, 300]).events[0].summary
    said = re.search(r"scores are lower, and so riskier, than usual, at a mean percentile of (\d+)", summary)
    before, after = (events["score"].to_numpy()[traffic.after(ONSET) == side] for side in (False, True))
    assert int(said[1]) == pytest.approx(100 * np.searchsorted(np.sort(before), after).mean() / len(before), abs=3)


@pytest.mark.parametrize(
    ("scale", "cutoffs"), [((0, 999), {"step_up": 300, "decline": 700}), ((850, 300), {"step_up": 685, "decline": 465})]
)
def test_each_named_cutoff_has_a_rate_of_its_own(scale, cutoffs):
    traffic = Traffic(9, ONSET + 8, rate=1500, bias=-2)
    traffic.logit += np.where(traffic.after(ONSET) & (traffic.risk > 0.3) & (traffic.risk < 0.9), 0.9 - traffic.risk, 0)
    events = traffic.frame().select("ts", "score")
    result = replay(on_scale(events, scale), values__score_range=scale, cutoff=cutoffs)
    assert ONSET <= letters(result).index("S") <= ONSET + 3
    assert "of events reach the cutoff decline (normally" in result.events[0].summary
    signals, late = result.windows[-1].signals, events["score"].to_numpy()[traffic.after(ONSET)]
    assert signals["rate_decline"].observed == pytest.approx(np.mean(late >= 0.7), rel=0.15)
    assert signals["rate_step_up"].observed == signals["flag_rate"].observed
    assert not signals["rate_step_up"].exceeded


@pytest.mark.parametrize("cutoffs", ["{a: 0.5, b: 600}", "{a b: 0.5}", "{a: high}"])
def test_a_named_cutoff_needs_a_plain_name_and_a_score_on_the_scale(cutoffs):
    with pytest.raises(UserError, match="Bad value for `cutoff`"):
        load(None, [f"cutoff={cutoffs}"])


@pytest.mark.parametrize(("before", "after"), [("[0, 1]", "[0, 999]"), ("any", "[0, 1]"), ("[0, 9]", "[9, 0]")])
def test_a_changed_range_is_refused_against_stored_state(before, after):
    old, changed = (load(None, [f"values.score_range={each}"]) for each in (before, after))
    stored = windowing(old, "cards")
    assert check_windowing(stored, old, "cards") == stored
    with pytest.raises(UserError, match=re.escape(f"score_range is {after}, but the state of model 'cards' was built")):
        check_windowing(stored, changed, "cards")
