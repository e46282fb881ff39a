"""Whether one version's labels show harm, rule it out, or neither."""

from collections.abc import Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple

import numpy as np
from msgspec import UNSET
from scipy.special import ndtri

from streamdrift.labels.shift import ScoreShift
from streamdrift.outputs import Errors, Harm, LabelState, RealisedErrors, rounded
from streamdrift.performance.harm.findings import HARM_ALPHA, MIN_AGE, HarmState
from streamdrift.performance.sampled.reference import BY_BAND, EVENTS, OVERALL, SQUARES, NormalErrors
from streamdrift.performance.sampled.window import Cases, SampledWindow
from streamdrift.tasks import SampledTask
from streamdrift.times import Span, instant, millis
from streamdrift.windows import grid

_LENGTHS = 3, 6, 12, 24, 48, 96, 168  # of the latest stretches of windows that are tested
_SURE = 2  # standard errors under a material excess, for harm to be ruled out
_A_DAY = 24  # windows that look normal, after which a harm is over even if labels are too few to be sure
_LEVEL_ERROR = 1.25  # on the movement between windows: the reference's own level has some of it too
_REALISED_LABELS = 2000  # which give an accuracy to within 0.02


class _Excess(NamedTuple):
    """For each loss, by how much its mean in some windows exceeds the reference's."""

    size: np.ndarray
    error: np.ndarray
    material: np.ndarray
    by_chance: np.ndarray  # the standard error that it would have with no harm


class ErrorReview:
    """Only mature windows count, since how soon a label comes may depend on its value, as a delivery's time does."""

    def __init__(
        self,
        windows: Sequence[SampledWindow],
        mature: Sequence[SampledWindow],
        scores: np.ndarray | None,
        normal: NormalErrors | None,
        tested: Span,
        task: SampledTask,
        now: int,
    ) -> None:
        """`mature` are those of its `windows` that are, and have labels. `scores` are the latest window's, by bin.

        Only the windows that start in `tested` are tested against the reference.
        """
        self._windows, self._mature, self._scores = windows, mature, scores
        self._normal, self._task, self._now = normal, task, now
        self._tested = [each for each in mature if tested.start <= each.span.start < tested.end]
        self._z_limit = -float(ndtri(task.settings.alerts.false_alarm_rate * HARM_ALPHA / len(task.losses)))
        self._of_all = np.array([loss.of_class is None for loss in task.losses])

    def advance(self, state: HarmState) -> HarmState:
        if state.harm and state.age >= MIN_AGE and (since := self._recovered_since(state.harm)) is not None:
            state = HarmState(closed_until=since)
        harm = self._find(state.closed_until) or state.harm
        return HarmState(harm, state.age + 1 if harm else 0, state.closed_until)

    def clears(self, scores: ScoreShift, since: int, lenient: bool) -> bool:
        """Whether windows that had drifted as the present one has show that no harm came of it."""
        alike = [each for each in self._tested if each.span.start >= since and scores.is_like(each.events.offsets)]
        return len(alike) >= _LENGTHS[0] and self._rules_out(self._excess(self._sums(alike)), lenient)

    def estimate(self) -> None:
        """It has no AUC, precision or recall. See `errors`."""

    def errors(self) -> Errors:
        estimated = {} if self._scores is None else self._estimated(self._scores)
        if not self._mature:
            return Errors(estimated, None)
        newest_first = self._mature[::-1]
        so_far = accumulate(each.labels(self._now) for each in newest_first)
        too_few = len(list(takewhile(lambda labels: labels < _REALISED_LABELS, so_far)))
        cases = self._cases(pooled := newest_first[: too_few + 1])
        start, end = instant(pooled[-1].span.start), instant(pooled[0].span.end)
        figures = {name: rounded(value) for name, value in self._figures(cases).items()}
        return Errors(estimated, RealisedErrors(start, end, len(cases.bins), figures, self._estimated(_by_bin(cases))))

    def state(self, harm: Harm | None, latest: int) -> LabelState:
        coverage = sum(each.labels(self._now) for each in self._windows) / max(
            1, sum(each.size for each in self._windows)
        )
        until = instant(self._mature[-1].span.end) if self._mature else None
        return LabelState(rounded(coverage), until, instant(latest), None, harm)

    def _find(self, since: int) -> Harm | None:
        """The plainest loss that is too high in one of the latest stretches, even without its worst window."""
        stretches = _latest([each for each in self._tested if each.span.start >= since])
        if not stretches:
            return None
        sums, z = self._sums(stretches[-1]), np.zeros((len(stretches), len(self._task.losses)))
        for at, stretch in enumerate(stretches):
            excess = self._excess(sums[-len(stretch) :], without_worst=True)
            z[at] = np.where(excess.size > excess.material, excess.size / excess.error, 0)
        for column in np.flatnonzero((z > self._z_limit).any(axis=0)).tolist():
            if harm := self._harm(column, stretches[z[:, column].argmax()]):
                return harm
        return None

    def _harm(self, column: int, windows: Sequence[SampledWindow]) -> Harm | None:
        """Told by the first of the loss's figures that has moved the same way."""
        assert self._normal
        loss, cases = self._task.losses[column], self._cases(windows)
        observed, expected = self._figures(cases), self._normal.figures_for(_by_bin(cases))
        for kind in loss.figures:
            name = loss.name(kind)
            if name in expected.keys() & observed.keys() and loss.sign * (observed[name] - expected[name]) > 0:
                start, end = instant(windows[0].span.start), instant(windows[-1].span.end)
                figures = rounded(observed[name]), rounded(expected[name])
                return Harm(kind, start, end, *figures, mature=True, of_class=loss.of_class or UNSET)
        return None

    def _recovered_since(self, harm: Harm) -> int | None:
        """The start of the latest windows, if they rule out what a harm before them had."""
        for stretch in _latest([each for each in self._tested if each.span.start > millis(harm.start)]):
            excess = self._excess(self._sums(stretch))
            sure = self._rules_out(excess, lenient=len(stretch) >= _A_DAY)
            own = np.array([loss.of_class == (harm.of_class or None) for loss in self._task.losses])
            if harm.of_class and len(stretch) < _A_DAY:
                sure &= bool((excess.size + _SURE * excess.error < excess.material)[own].all())
            if sure and (excess.size < excess.material / 2)[own].all():
                return stretch[0].span.start
        return None

    def _rules_out(self, excess: _Excess, lenient: bool) -> bool:
        """A rare class would never have the labels for that, so it is enough that it shows no sign of harm."""
        of_all = excess.size + (0 if lenient else _SURE) * excess.error < excess.material
        of_class = excess.size < np.maximum(excess.material, _SURE * excess.by_chance)
        return bool(np.where(self._of_all, of_all, of_class).all())

    def _sums(self, windows: Sequence[SampledWindow]) -> np.ndarray:
        assert self._normal
        return np.array([self._normal.sums(window, self._now) for window in windows])

    def _excess(self, each: np.ndarray, without_worst: bool = False) -> _Excess:
        """From some windows' `_sums`.

        A loss must be above both what the scores predict and the reference's own mean, so the lesser counts.
        """
        assert self._normal
        reference = self._normal.reference
        sums = each.sum(axis=0)
        if without_worst:
            sums -= np.take_along_axis(each, each[:, BY_BAND].argmax(axis=0)[None, None], axis=0)[0]
        events = np.maximum(sums[EVENTS], 1)
        usual = reference.variance
        level = usual / reference.events + _LEVEL_ERROR * reference.movement
        # Where the reference was hardly ever wrong, its own variance is too small for a normal approximation.
        error = np.sqrt(np.maximum(usual, sums[SQUARES] / events) / events + level)
        material = self._task.settings.alerts.min_effect * reference.unit
        size = np.minimum(sums[BY_BAND], sums[OVERALL]) / events
        return _Excess(size, error, material, np.sqrt(usual / events + level))

    def _cases(self, windows: Sequence[SampledWindow]) -> Cases:
        return Cases.join([window.cases(self._now) for window in windows])

    def _figures(self, cases: Cases) -> dict[str, float]:
        return self._task.figures(cases.predictions, cases.targets)(np.ones(len(cases.bins)))

    def _estimated(self, events: np.ndarray) -> dict[str, float]:
        figures = self._normal.figures_for(events) if self._normal else {}
        return {name: rounded(value) for name, value in figures.items() if name in self._task.estimable}


def _latest(windows: Sequence[SampledWindow]) -> list[Sequence[SampledWindow]]:
    """The shortest first."""
    return [windows[-length:] for length in _LENGTHS if length <= len(windows)]


def _by_bin(cases: Cases) -> np.ndarray:
    return np.bincount(cases.bins, minlength=grid.BINS)
