"""Finds the stretch of windows in which labels show harm, and tells when it is over or ruled out."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from streamdrift.outputs import Harm, rounded
from streamdrift.performance.loss_null import MATERIAL, RULED_OUT, Excess, LossNull
from streamdrift.performance.losses import (
    AUC,
    KINDS,
    MISSED,
    OBSERVED,
    PRECISION,
    PREDICTED,
    UNITS,
    USUAL,
    VARIANCE,
    expectation,
)
from streamdrift.performance.outcomes import Outcomes
from streamdrift.stored import Stored
from streamdrift.times import NO_TIME, instant, millis

# The chance that one test of one stretch errs, as a multiple of alerts.false_alarm_rate. It allows for there being
# four kinds and many stretches, each tested again as its labels come, and for how long a false finding would last.
HARM_ALPHA = 0.003
CALM = 3  # windows
_LENGTHS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536])
# Standard errors: for half a stretch to agree, to keep a finding, to look normal, and to have improved.
_AGREED, _HELD, _NORMAL, _BETTER = 2, 2.5, 1.5, 3.5
# The share of a material harm that a harmless shift of the inputs may cause, by kind. Among many stretches,
# chance on top of that would otherwise pass for harm.
_BENIGN = np.array([0, 0.25, 0.4, 0.25])
_CONFIDENCE = 1.645  # standard errors, one-sided 95%


class HarmState(Stored, frozen=True):
    """Where the question of harm stands for one version."""

    harm: Harm | None = None
    age: int = 0  # reviews since harm was found
    closed_until: int = NO_TIME  # earlier windows have been answered for


class HarmScan:
    """One version's losses since the reference."""

    def __init__(self, outcomes: Outcomes, table: np.ndarray, yardstick: LossNull, false_alarm_rate: float) -> None:
        self._outcomes, self._table, self._yardstick = outcomes, table, yardstick
        self._running = np.concatenate([np.zeros((1, *table.shape[1:])), np.cumsum(table, axis=0)])
        self._limit, self._material = -ndtri(false_alarm_rate * HARM_ALPHA), yardstick.size_of(MATERIAL)

    def advance(self, case: HarmState) -> HarmState:
        harm, closed = self._worst(case.closed_until) or self._still(case.harm), case.closed_until
        if harm and case.harm and case.age >= CALM and (since := self._recovered_since(harm)) is not None:
            harm, closed = self._worst(since), since
        return HarmState(harm, case.age + 1 if harm else 0, closed)

    def rules_out(self, rows: np.ndarray, lenient: bool) -> bool:
        """Whether these windows exclude each kind of harm; if `lenient`, whether they merely do not suggest one."""
        sums = self._table[rows].sum(axis=0, keepdims=True)
        sums[0, MISSED, USUAL] = 0  # a doubt about the labels that stops a confirmation must not help to clear
        excess = self._yardstick.excess(sums, np.array([rows.sum()]))
        highest = excess.size + (0 if lenient else _CONFIDENCE) * np.sqrt(excess.sampling)
        excluded = (highest < self._yardstick.size_of(RULED_OUT))[0]
        excluded[PRECISION] |= sums[0, PRECISION, UNITS] == 0  # nothing flagged has an outcome
        return bool(excluded.all() and excess.testable[0, AUC])

    def _worst(self, since: int) -> Harm | None:
        earliest, count = int(np.searchsorted(self._outcomes.start, since)), len(self._table)
        lengths = np.unique(np.minimum(_LENGTHS, count - earliest))
        ends = [np.arange(count, earliest + length - 1, -max(1, length // 4)) for length in lengths[lengths > 0]]
        if not ends:
            return None
        stop = np.concatenate(ends)
        first = stop - lengths[lengths > 0].repeat([len(each) for each in ends])
        excess = self._excess(first, stop)
        beyond = replace(excess, size=excess.size - _BENIGN * self._material)
        z = np.where(excess.size > self._material, beyond.z, 0)
        # Missed positives are facts, but one window of mistaken labels could fake another kind; halves must agree.
        middle = (first + stop) // 2
        halves = np.minimum(self._excess(first, middle).z, self._excess(middle, stop).z)
        z[:, MISSED + 1 :] *= halves[:, MISSED + 1 :] > _AGREED
        if not (found := z > self._limit).any():
            return None
        kind = int(found.any(axis=0).argmax())  # the kinds are in order of how plainly they tell it
        # The likeliest extent of the harm is the stretch that is furthest out by its own sampling error.
        sums = self._running[stop, kind] - self._running[first, kind]
        strength = excess.size[:, kind] * sums[:, PREDICTED] / np.sqrt(np.maximum(sums[:, VARIANCE], 1e-12))
        at = (strength * found[:, kind]).argmax()
        return self._harm(int(first[at]), int(stop[at]), kind)

    def _still(self, harm: Harm | None) -> Harm | None:
        """The same finding with the labels as they now are, unless those no longer bear it out."""
        if not harm:
            return None
        first, stop, kind = self._place(harm)
        excess = self._excess(np.array([first]), np.array([stop]))
        held = excess.z[0, kind] > _HELD and excess.size[0, kind] > self._material[kind] * 2 / 3
        return self._harm(first, stop, kind) if held else None

    def _recovered_since(self, harm: Harm) -> int | None:
        """The start of the latest mature windows, if they look normal and are clearly better than the harm."""
        first, stop, kind = self._place(harm)
        mature = np.flatnonzero(self._outcomes.mature[first + 1 :])[::-1] + first + 1
        lengths = _LENGTHS[(_LENGTHS >= CALM) & (len(mature) >= _LENGTHS)]
        sums = np.cumsum(self._table[mature], axis=0)[lengths - 1]
        excess, harmed = self._yardstick.excess(sums, lengths), self._excess(np.array([first]), np.array([stop]))
        normal = ((excess.z < _NORMAL) | (excess.size < self._material / 2)).all(axis=1)
        gain = (harmed.size[0, kind] - excess.size[:, kind]) * sums[:, kind, PREDICTED]
        recovered = lengths[normal & (gain > _BETTER * np.sqrt(sums[:, kind, VARIANCE]))]
        return int(self._outcomes.start[mature[recovered[0] - 1]]) if len(recovered) else None

    def _excess(self, first: np.ndarray, stop: np.ndarray) -> Excess:
        sums = np.maximum(self._running[stop] - self._running[first], 0)
        return self._yardstick.excess(sums, np.maximum(1, stop - first))

    def _place(self, harm: Harm) -> tuple[int, int, int]:
        first, stop = np.searchsorted(self._outcomes.start, [millis(harm.start), millis(harm.end)]).tolist()
        return first, stop, KINDS.index(harm.kind)

    def _harm(self, first: int, stop: int, kind: int) -> Harm:
        telling = first + np.flatnonzero(self._table[first:stop, kind, OBSERVED])  # not those still without labels
        sums, first, stop = self._table[first:stop].sum(axis=0), telling[0], telling[-1] + 1
        figures = np.array([sums[kind, OBSERVED], expectation(sums)[kind]]) / (
            1 if kind == MISSED else sums[kind, UNITS]
        )
        observed, expected = 1 - figures if kind in (PRECISION, AUC) else figures
        span = instant(self._outcomes.start[first]), instant(self._outcomes.end[stop - 1])
        mature = kind != MISSED or bool(self._outcomes.mature[first:stop].all())
        return Harm(KINDS[kind], *span, rounded(observed), rounded(expected), mature)
