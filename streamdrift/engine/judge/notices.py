"""What an operator is told about a model's reference and labels."""

from collections.abc import Iterator

import numpy as np

from streamdrift.baseline.reference import Reference
from streamdrift.baseline.score_statistics import MEAN, SD_PER_LOGIT
from streamdrift.outputs import Notice
from streamdrift.times import DAY, Duration, instant, spoken

UNSTEADY = 0.25  # standard deviations


def learned(model: str, reference: Reference) -> Iterator[Notice]:
    if reference.left_out:
        fields = ", ".join(f"{name} ({kind})" for name, kind in reference.left_out.items())
        yield Notice(model, f"Not treated as features: {fields}. List fields.features to choose yourself.", False)
    yield from _unsteady(model, reference)
    length = reference.lessons[-1].span.end - reference.lessons[0].span.start
    clocked = reference.timed and reference.lessons[0].span.start > 0  # a file without times counts rows from zero
    if clocked and length < 0.95 * DAY:
        yield Notice(
            model,
            f"The reference spans only {Duration(length)}, so it cannot know the daily rhythm, which may raise "
            "alarms. Raise reference.windows until it spans a week.",
        )


def _unsteady(model: str, reference: Reference) -> Iterator[Notice]:
    movement = np.sqrt(reference.norms.baseline.expect(reference.lessons[0].span).movement[MEAN]) * SD_PER_LOGIT
    if movement > UNSTEADY:
        yield Notice(
            model,
            f"Scores moved by {movement:.1f} SD from window to window within the reference. That counts as normal, so "
            "only much larger drift will be found. Pick a steadier stretch with reference.since or reference.windows.",
        )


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
