"""What an operator is told about a model's reference and labels."""

from collections.abc import Iterator

import numpy as np

from streamdrift.baseline.reference import Reference
from streamdrift.baseline.statistics.scores import MEAN
from streamdrift.incidents.sensitivity_wording import blindness
from streamdrift.outputs import Notice, Sensitivity
from streamdrift.outputs.monthly import Cohort
from streamdrift.times import DAY, Duration, instant, spoken

_UNSTEADY = 0.25  # standard deviations from one window to the next, which hide a shift of a whole one
_INVERTED_ERRORS = 4  # the test is made every day, and a model with no skill must not pass it


def learned(model: str, reference: Reference) -> Iterator[Notice]:
    if reference.left_out:
        fields = ", ".join(f"{name} ({kind})" for name, kind in reference.left_out.items())
        yield Notice(model, f"Not treated as features: {fields}. List fields.features to choose yourself.", False)
    yield from _unsteady(model, reference)
    length = reference.windows[-1].span.end - reference.windows[0].span.start
    clocked = reference.timed and reference.windows[0].span.start > 0  # a file without times counts rows from zero
    if clocked and length < 0.95 * DAY:
        yield Notice(
            model,
            f"The reference spans only {Duration(length)}, so it cannot know the daily rhythm, which may raise "
            "alarms. Raise reference.windows until it spans a week.",
        )


def _unsteady(model: str, reference: Reference) -> Iterator[Notice]:
    variability = reference.baseline.variability
    variance = (
        variability.of_windows(variability.typical_events, variability.usual) / reference.baseline.layout.dispersion
    )
    movement = np.sqrt(max(0, variance[MEAN] - 1 / max(1, variability.typical_events[MEAN])))
    if movement > _UNSTEADY:
        yield Notice(
            model,
            f"Scores moved by {movement:.1f} SD from window to window within the reference. That counts as normal, so "
            "only much larger drift will be found. Pick a steadier stretch with reference.since or reference.windows.",
        )


def blind(model: str, sensitivity: Sensitivity) -> Notice | None:
    """Only where the flag rate or the mean is affected. A thin tail is often blind, and others then stand in for it."""
    stop_unseen = bool(sensitivity.detectable) and sensitivity.detectable[-1].fall is None
    if not stop_unseen and not {"score_mean", "flag_rate"} & set(sensitivity.blind):
        return None
    return Notice(model, f"{blindness(sensitivity)} alerts.limits can set a fixed bound instead.")


def relearning(model: str, start: int) -> Notice:
    return Notice(
        model, f"reference.since has been reached: learning a new reference from {spoken(instant(start))}.", False
    )


def one_class(model: str, outcome: str) -> Notice:
    fix = (
        "If only positives are ever reported, set labels.absent to negative, or to negative_unless_flagged where "
        "flagged events are blocked"
        if outcome == "positive"
        else "Check that positives reach the monitor; labels.absent says what a missing label means"
    )
    return Notice(
        model, f"Every label so far of an unflagged event is {outcome}, so performance cannot be measured. {fix}."
    )


def inverted(model: str, cohort: Cohort) -> Notice | None:
    """With no skill, Gini has a standard error of about one over the root of three times the rarer class."""
    rate = cohort.positive_rate
    if cohort.gini is None or not rate or not (rarer := cohort.positives * min(1, (1 - rate) / rate)):
        return None
    if cohort.gini > -_INVERTED_ERRORS / np.sqrt(3 * rarer):
        return None
    return Notice(
        model,
        f"The scores of version {cohort.version} run against the labels: the AUC is {(1 + cohort.gini) / 2:.2f}, "
        "which is worse than chance. If they are the probability of the other class, point fields.score at the right "
        "field, or reverse values.score_range. If the labels are the wrong way round, set values.positive.",
    )


def over_budget(model: str, share: float, budget: int) -> Notice:
    return Notice(
        model,
        f"Over {budget:,} events wait for labels, so only {share:.0%} of them, chosen at random by id, can be joined "
        "to one. Rates are estimated from those. To keep more, raise labels.budget.",
    )
