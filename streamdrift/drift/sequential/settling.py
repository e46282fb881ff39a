"""Normal change goes on while a subject is not being learned. Its tests allow for that until its new level is known."""

from collections.abc import Mapping

from msgspec.structs import replace

from streamdrift.baseline.expectation import Expectation
from streamdrift.baseline.moving import MovingBaseline
from streamdrift.baseline.statistics.layout import Subject
from streamdrift.baseline.statistics.scores import Measurement
from streamdrift.drift.sequential.alarms import Ended

# In standard deviations. The first is a fast harmless trend. The second, with the least change that counts, stays
# under the half that the slow test allows.
_DAILY_CHANGE, MOST_CHANGE = 0.01, 0.25
OUT_OF_DATE = 0.05  # the tolerance from which a level must be set anew; the forecast follows a smaller change itself
_SETTLING_DAYS = 6  # so that a history that begins anew, as after an upgrade, has settled within a week


def tolerance(days_unlearned: float) -> float:
    return min(MOST_CHANGE, _DAILY_CHANGE * days_unlearned)


def settle(baseline: MovingBaseline, ended: Mapping[Subject, Ended]) -> dict[Subject, Ended]:
    """For each subject that has been normal for long enough, moves its earlier history to the level of those days.

    Returns those subjects, with no tolerance left.
    """
    history, fixed = baseline.history, baseline.fixed
    until = history.end - _SETTLING_DAYS * fixed.pace.day
    due = {subject: each for subject, each in ended.items() if each.tolerance and each.normal_from <= until}
    far = {subject: each.normal_from for subject, each in due.items() if each.tolerance >= OUT_OF_DATE}
    for first in sorted(set(far.values())):
        whole = history.since(history.first)
        earlier, later = whole.between(whole.first, first), whole.between(first, whole.end)
        if len(earlier) >= 2:
            old = Expectation(earlier, fixed.layout, fixed.pace, fixed.settings.window.timezone)
            events = later.events * later.normal
            before = Measurement(old.by_clock(later.spans), events).pooled().observed
            after, total = Measurement(later.observed, events).pooled()
            own = fixed.layout.of([subject for subject, start in far.items() if start == first])
            history.rebase(own & (total > 0) & (old.typical_events > 0), first, before, after)
    return {subject: replace(each, tolerance=0.0) for subject, each in due.items()}
